"""Give each option that takes a number the extreme ones. Anything but a link or a LinkError is a traceback.

python extreme_numbers.py elf|macho ARGUMENT...
"""

import gc
import sys
from importlib import import_module

import ligate

FORMAT, *LINK = sys.argv[1:]
NUMERIC = {"ADDRESS", "SIZE", "N", "COUNT", "ALIGNMENT", "SECTION=ADDRESS"}
NAMES = {"SEGMENT": "__DATA", "SECTION": "__data", "SECTION=ADDRESS": ".data={}"}
EXTREMES = [0, 2**31, 2**32, 2**47, 2**62, 2**63 - 2**16, 2**63, 2**64 - 2**16, 2**64 - 1]


def spellings():
    for topic in import_module(f"ligate.{FORMAT}.command").all_topics():
        for option in topic.OPTIONS:
            if option.action and NUMERIC.intersection(option.values):
                yield [option.names[0], *(NAMES.get(each, "{}") for each in option.values)]
        for keyword in getattr(topic, "KEYWORDS", []):
            if NUMERIC.intersection(keyword.values):
                yield ["-z", keyword.names[0] + "={}"]


for words in spellings():
    for number in EXTREMES:
        arguments = [each.format(hex(number)) for each in words]
        print(*arguments, flush=True)
        try:
            ligate.link(LINK + arguments, FORMAT)
        except ligate.LinkError as error:
            assert "memory" not in str(error) and "at fault" not in str(error), error
        gc.freeze()
