"""Mathematics, and the routines that compilers call for arithmetic."""

from __future__ import annotations

from ligate.dyld.host.memory import host_address
from ligate.dyld.host.x86_64 import RBP, RDI, RSI, X86
from ligate.dyld.system.table import (
    ENTRIES,
    NATIVE_ONLY,
    Double,
    Float,
    Int,
    built,
    by_architecture,
    call,
    host,
)
from ligate.dyld.system.translation import Numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.dyld.process import Process

LIBM, LIBGCC = "libm.so.6", "libgcc_s.so.1"
FUNCTIONS = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs fdim floor
    fma fmax fmin fmod frexp hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround
    modf nan nearbyint nextafter pow remainder remquo rint round scalbln scalbn sin sinh sqrt tan tanh tgamma
    trunc
"""
# A complex float travels in one register on x86-64 and in two on arm64, so only x86-64 has those.
COMPLEX = "cabs carg cexp clog cpow cproj csqrt csin ccos ctan csinh ccosh ctanh casin cacos catan conj"
CLASSES = Numbers(
    "the class", FP_NAN=(1, 0), FP_INFINITE=(2, 1), FP_ZERO=(3, 2), FP_NORMAL=(4, 4), FP_SUBNORMAL=(5, 3)
)

for _name in FUNCTIONS.split():
    host(f"{_name} {_name}f", library=LIBM)
    ENTRIES[f"@x87_{_name}"] = lambda process, name=_name: host_address(f"{name}l", LIBM)  # type: ignore[misc]
    by_architecture(f"{_name}l", f"@x87_{_name}", _name)
for _name in COMPLEX.split():
    host(f"{_name} {_name}f {_name}l", library=LIBM)
    NATIVE_ONLY |= {f"{_name}f", f"{_name}l"}

host("j0 j1 jn y0 y1 yn lgamma_r lgammaf_r", library=LIBM)
host("__exp10", to="exp10", library=LIBM)
host("__exp10f", to="exp10f", library=LIBM)

# These act on the host's processor.
_ENVIRONMENT = "fegetround fesetround feclearexcept fetestexcept feraiseexcept"
host(_ENVIRONMENT, library=LIBM)
NATIVE_ONLY.update(_ENVIRONMENT.split())

host(
    "__divti3 __udivti3 __modti3 __umodti3 __udivmodti4 __powidf2 __powisf2 __muldc3 __divdc3", library=LIBGCC
)
host("__floattidf __floattisf __floatuntidf __floatuntisf", library=LIBGCC)
host("__fixdfti __fixsfti __fixunsdfti __fixunssfti", library=LIBGCC)
_X86_HELPERS = (
    "__mulsc3 __divsc3 __mulxc3 __divxc3 __powixf2 __floattixf __floatuntixf __fixxfti __fixunsxfti"
)
host(_X86_HELPERS, library=LIBGCC)
NATIVE_ONLY.update(_X86_HELPERS.split())

# Linux needs no stack probes.
built("___chkstk_darwin __chkstk_darwin")(lambda process: process.machine.no_operation())


def _sine_and_cosine(name: str, size: int) -> int:
    """Return what the host stores: two doubles in two registers, or two floats in one."""
    code = X86()
    code.enter(16)
    code.address_of(RDI, RBP[-16])
    code.address_of(RSI, RBP[-16 + size])
    code.call(host_address(name, LIBM))
    code.load_float(0, RBP[-16])
    code.load_float(1, RBP[-8])
    code.leave_and_return()
    return code.finish()


@built("__sincos_stret")
def _sincos(process: Process) -> int:
    return process.machine.for_guest(_sine_and_cosine("sincos", 8))


@built("__sincosf_stret")
def _sincosf(process: Process) -> int:
    return process.machine.two_floats(process.machine.for_guest(_sine_and_cosine("sincosf", 4)))


def _classify(size: float, least_normal: float) -> int:
    tests = {"NAN": size != size, "INFINITE": size == float("inf"), "ZERO": not size}
    tests |= {"SUBNORMAL": size < least_normal, "NORMAL": True}
    return next(CLASSES.values[f"FP_{name}"][0] for name, holds in tests.items() if holds)


@call("__fpclassifyd")
def _classify_double(process: Process, value: Double) -> Int:
    return _classify(abs(value), 2.0**-1022)


@call("__fpclassifyf")
def _classify_float(process: Process, value: Float) -> Int:
    return _classify(abs(value), 2.0**-126)
