"""Changes to a linked image. Each is called with its bytes, and with the image as it was."""

import struct


def change_at(data, at, layout, change):
    struct.pack_into(layout, data, at, change(*struct.unpack_from(layout, data, at)))


def header(offset, change):
    return lambda data, image: change_at(data, offset, "<I", change)


def segment(name, offset, layout, change):
    def edit(data, image):
        found = next(each for each in image.segments if each.name == name)
        change_at(data, found.command.offset + offset, layout, change)

    return edit


def command(kind, offset, change, index=0, layout="<I"):
    return lambda data, image: change_at(data, image.find_all(kind)[index].offset + offset, layout, change)


def table(kind, offset, layout, change, field=0):
    """In the part of the file whose offset is a command's `field`."""

    def edit(data, image):
        change_at(data, image.fields(image.find(kind), f"{4 * field}xI")[0] + offset, layout, change)

    return edit


def contents(name, layout, change):
    def edit(data, image):
        change_at(data, next(each for each in image.sections if each.name == name).offset, layout, change)

    return edit
