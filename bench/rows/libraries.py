"""Sandboxed libraries."""

from samplers import Sampler, count, operation, spread

from .common import FIGURE, NATIVE, Row


def library(name: str) -> Sampler:
    return operation("MECHANISM=dispatch", "libraries", name)


def helper(name: str) -> Sampler:
    """The host and the helper each need a CPU."""
    return spread("MECHANISM=seccomp-user", "libraries", name)


def library_count(what: str, target: float) -> Row:
    figure = count("MECHANISM=dispatch", "libraries", "empty", what)
    floor = count(NATIVE, "floors", "wrpkru-fs", what)
    return Row(f"library: {what}", figure, floor, target, "floor", unit="", score=FIGURE)


ROWS = [
    Row("library: call", library("empty"), operation(NATIVE, "floors", "wrpkru-fs"), 1.3, "floor"),
    Row("library: call, to a process", library("empty"), library("process"), against="futex"),
    library_count("instructions", 170),
    library_count("wrpkru", 4),
    Row("library: zlib, 4 KB", library("zlib"), library("zlib-native"), 1.02),
    Row("library: Mbed TLS, 16 KB", library("mbedtls"), library("mbedtls-native"), 1.02),
    Row("library: open", library("open"), library("empty"), 3e6, "call", score=FIGURE),
    Row("library: open, the thousandth", library("open-last"), library("open"), 1.2, "open"),
    Row("library: reset", library("reset"), library("open"), 0.2, "open"),
    Row("library: call, no keys", helper("empty"), library("process"), 1000, "futex", score=FIGURE),
]
