"""Small loops, written in Python and turned into the processor's vector instructions by LLVM.

A function is called once with `Value`s, which write down what is done to them. That takes milliseconds, so
nothing is stored. Numba would need half a second in every process, and many seconds the first time.
Arithmetic is IEEE's, in the order written, and so gives what NumPy would.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partialmethod
from threading import Lock
from typing import Any

LANES = 8
"""Numbers that are worked on at once. LLVM splits them up on a processor with narrower registers."""
BYTES = {"double": 8, "float": 4, "i64": 8}

Recipe = tuple[Any, ...]
"""`(write, *settings)`. `write(code, first, second, *settings)` makes a function of two integer arrays."""

_addresses: dict[Recipe, int] = {}
_engines: list[Any] = []
"""They own the compiled code."""
_lock = Lock()


class Code:
    """The instructions of a function of two addresses, in LLVM's language."""

    def __init__(self) -> None:
        self.lines, self.declared, self._block = ["start:"], set[str](), "start"

    def add(self, instruction: str, kind: str, lanes: int = 1) -> Value:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return Value(self, f"%v{len(self.lines) - 1}", kind, lanes)

    def value(self, number: Operand, kind: str, lanes: int = 1) -> Value:
        """`number`, in each of so many lanes."""
        if not isinstance(number, Value):
            text = str(number) if kind == "i64" else f"0x{struct.pack('>d', number).hex()}"
            number = Value(self, text, kind, 1)
        if number.lanes == lanes:
            return number
        wide = replace(number, lanes=lanes).type
        first = self.add(f"insertelement {wide} poison, {number}, i32 0", number.kind, lanes)
        return self.add(f"shufflevector {first}, {first}, <{lanes} x i32> zeroinitializer", first.kind, lanes)

    def range(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """What a `for` over this does once, the compiled function does for each index."""
        name, first = f"loop{len(self.lines)}", self.value(start, "i64")
        self.lines += [f"br label %{name}", f"{name}:"]
        index = self.add(f"phi i64 [{first.name}, %{self._block}], [%{name}.next, %{name}.again]", "i64")
        self.lines += [f"br {index < stop}, label %{name}.body, label %{name}.end", f"{name}.body:"]
        self._block = f"{name}.body"
        yield index
        step = self.value(step, "i64")
        self.lines += [
            f"br label %{name}.again",
            f"{name}.again:",
            f"%{name}.next = add {index}, {step.name}",
        ]
        self.lines += [f"br label %{name}", f"{name}.end:"]
        self._block = f"{name}.end"

    def call(self, function: Value, first: Value, second: Value) -> None:
        """Call another compiled function, by its address."""
        self.lines.append(
            f"call void {self.add(f'inttoptr {function} to ptr', 'ptr').name}({first}, {second})"
        )


@dataclass(frozen=True, eq=False)
class Value:
    """A number or a truth, or `LANES` of them, that the compiled function will hold."""

    code: Code
    name: str
    kind: str
    lanes: int

    @property
    def type(self) -> str:
        return self.kind if self.lanes == 1 else f"<{self.lanes} x {self.kind}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def _with(self, of_floats: str, of_integers: str, other: Operand) -> Value:
        lanes = max(self.lanes, getattr(other, "lanes", 1))
        left, right = (self.code.value(side, self.kind, lanes) for side in (self, other))
        how = of_integers if self.kind.startswith("i") else of_floats
        return self.code.add(f"{how} {left}, {right.name}", "i1" if "cmp" in how else self.kind, lanes)

    __add__ = partialmethod(_with, "fadd", "add")
    __sub__ = partialmethod(_with, "fsub", "sub")
    __mul__ = partialmethod(_with, "fmul", "mul")
    __truediv__ = partialmethod(_with, "fdiv", "sdiv")
    __and__ = partialmethod(_with, "and", "and")
    __or__ = partialmethod(_with, "or", "or")
    __lt__ = partialmethod(_with, "fcmp olt", "icmp slt")
    __le__ = partialmethod(_with, "fcmp ole", "icmp sle")
    __gt__ = partialmethod(_with, "fcmp ogt", "icmp sgt")
    __ge__ = partialmethod(_with, "fcmp oge", "icmp sge")
    equals = partialmethod(_with, "fcmp oeq", "icmp eq")
    differs = partialmethod(_with, "fcmp une", "icmp ne")

    def __neg__(self) -> Value:
        return self.code.add(f"fneg {self}", self.kind, self.lanes)

    def _built_in(self, name: str) -> Value:
        function = f"{self.type} @llvm.{name}.{f'v{self.lanes}' * (self.lanes > 1)}f{8 * BYTES[self.kind]}"
        self.code.declared.add(f"declare {function}({self.type})")
        return self.code.add(f"call {function}({self})", self.kind, self.lanes)

    def __abs__(self) -> Value:
        return self._built_in("fabs")

    def sqrt(self) -> Value:
        return self._built_in("sqrt")

    def to(self, kind: str) -> Value:
        """As another kind of number. A double must be within range of an integer, and is cut toward 0."""
        if kind == self.kind:
            return self
        how = {"float": "fptrunc", "i64": "fptosi", "double": "sitofp"}[kind]
        return self.code.add(f"{how} {self} to {replace(self, kind=kind).type}", kind, self.lanes)


Operand = Value | float


def where(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    kind = next((side.kind for side in (if_true, if_false) if isinstance(side, Value)), "double")
    yes, no = (condition.code.value(side, kind, condition.lanes) for side in (if_true, if_false))
    return condition.code.add(f"select {condition}, {yes}, {no}", kind, condition.lanes)


@dataclass(frozen=True)
class Memory:
    """Numbers from an address on. Reading gives so many `lanes` of them. No bounds are checked."""

    address: Value
    kind: str = "double"
    lanes: int = 1

    @property
    def wide(self) -> Memory:
        return replace(self, lanes=LANES)

    def after(self, count: Operand) -> Memory:
        return replace(self, address=self.address + count * BYTES[self.kind])

    def _pointer(self, index: Operand) -> Value:
        code = self.address.code
        start = code.add(f"inttoptr {self.address} to ptr", "ptr")
        return code.add(f"getelementptr {self.kind}, {start}, {code.value(index, 'i64')}", "ptr")

    def __getitem__(self, index: Operand) -> Value:
        read = replace(self.address, kind=self.kind, lanes=self.lanes).type
        return self.address.code.add(f"load {read}, {self._pointer(index)}, align 4", self.kind, self.lanes)

    def __setitem__(self, index: Operand, number: Operand) -> None:
        value = self.address.code.value(number, self.kind, self.lanes)
        self.address.code.lines.append(f"store {value}, {self._pointer(index)}, align 4")


def compiled(recipes: Sequence[Recipe]) -> list[int]:
    """The address of each one's function. Those that this process has not met yet are compiled together."""
    with _lock:
        new = [recipe for recipe in dict.fromkeys(recipes) if recipe not in _addresses]
        if names := {recipe: f"dartboard{n}" for n, recipe in enumerate(new, len(_addresses))}:
            engine = _engine_with(_module(names))
            _addresses.update({recipe: engine.get_function_address(name) for recipe, name in names.items()})
        return [_addresses[recipe] for recipe in recipes]


def _module(names: dict[Recipe, str]) -> str:
    lines, declared = [], set()
    for (write, *settings), name in names.items():
        code = Code()
        write(code, *(Memory(Value(code, f"%{given}", "i64", 1), "i64") for given in "ab"), *settings)
        lines += [f"define void @{name}(i64 %a, i64 %b) nounwind {{", *code.lines, "ret void", "}"]
        declared |= code.declared
    return "\n".join([*declared, *lines])


def _engine_with(module: str) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=1, jit=True
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(module), machine)
    engine.finalize_object()
    _engines.append(engine)
    return engine
