"""Vectors as numba types, so that scalar-looking code works on WIDTH float32 or DOUBLES float64 at once, in registers.

These are LLVM's generic vectors, which it maps to whatever the processor has: AVX-512, AVX2, SSE or NEON.
Vectors take + - * / and abs; < and > give masks, which take & and |. A number beside a vector fills every lane.
`load` and `store` count in vectors, whose kind follows from the array's.
"""

import operator
from collections.abc import Callable
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

from mvpa_pairs.compute import zeros_on_cache_lines

WIDTH, DOUBLES = 16, 8
Vector = Any
Mask = Any


class _LanesType(types.Type):
    def __init__(self, element: ir.Type, count: int) -> None:
        self.in_llvm = ir.VectorType(element, count)
        super().__init__(f"lanes_{count}_{element}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, kind.in_llvm)


def aligned_zeros(*n_vectors: int) -> list[np.ndarray]:
    """Each float32[n × WIDTH] for `load` and `store`, with every vector in one cache line."""
    whole = zeros_on_cache_lines(sum(n_vectors) * WIDTH)
    return [whole[a * WIDTH : b * WIDTH] for a, b in pairwise(accumulate(n_vectors, initial=0))]


def _only_compiled(name: str) -> Any:
    def function(*_: Any) -> Any:
        raise NotImplementedError(f"{name} exists only in compiled code.")

    return function


fill, fill_doubles, sqrt, minimum, maximum, where, every, load, store = map(
    _only_compiled, ("fill", "fill_doubles", "sqrt", "minimum", "maximum", "where", "every", "load", "store")
)


def _define(vector: _LanesType, function: Any, result: Any, arguments: tuple, emit: Callable[..., Any]) -> None:
    """Teaches numba a function for one kind of vector. `emit(builder, *values)` writes its instructions."""
    choices = [(vector, types.float64) if kind == vector else (kind,) for kind in arguments]
    # A function of plain numbers stays numba's own.
    signatures = [kinds for kinds in product(*choices) if kinds == arguments or set(kinds) != {types.float64}]

    def result_of(*given: Any) -> Any:
        return result if tuple(map(types.unliteral, given)) in signatures else None

    typers: list[Any] = [lambda a: result_of(a), lambda a, b: result_of(a, b), lambda a, b, c: result_of(a, b, c)]
    type_callable(function)(lambda _: typers[len(arguments) - 1])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        value = emit(builder, *(_operand(context, builder, vector.in_llvm, *pair) for pair in pairs))
        return context.get_dummy_value() if result == types.none else value

    for kinds in signatures:
        lower_builtin(function, *kinds)(lower)


def _operand(context: Any, builder: Any, vector: ir.VectorType, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return builder.bitcast(context.make_array(kind)(context, builder, value).data, vector.as_pointer())
    if kind == types.float64:
        first = builder.insert_element(vector(None), builder.fptrunc(value, vector.element), ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))
    return value


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-add and nothing else.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _llvm_function(name: str) -> Callable[..., Any]:
    def call(builder: Any, a: Any) -> Any:
        full_name = f"llvm.{name}.v{a.type.count}{a.type.element.intrinsic_name}"
        return builder.call(get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type]), full_name), [a])

    return call


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _pick(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _all_set(builder: Any, mask: Any) -> Any:
    bits = ir.IntType(mask.type.count)
    return builder.icmp_unsigned("==", builder.bitcast(mask, bits), bits(-1))


def _define_all(element: ir.Type, number: types.Type, count: int, filler: Any) -> None:
    vector, mask, array = _LanesType(element, count), _LanesType(ir.IntType(1), count), types.Array(number, 1, "C")
    one, two = (vector,), (vector, vector)
    for name in ("add", "sub", "mul"):
        _define(vector, getattr(operator, name), vector, two, _arithmetic(f"f{name}"))
        _define(vector, getattr(operator, f"i{name}"), vector, two, _arithmetic(f"f{name}"))
    for function, result, arguments, emit in (
        (operator.truediv, vector, two, _arithmetic("fdiv")),
        (operator.lt, mask, two, _comparison("<")),
        (operator.gt, mask, two, _comparison(">")),
        (operator.and_, mask, (mask, mask), lambda builder, a, b: builder.and_(a, b)),
        (operator.or_, mask, (mask, mask), lambda builder, a, b: builder.or_(a, b)),
        (abs, vector, one, _llvm_function("fabs")),
        (sqrt, vector, one, _llvm_function("sqrt")),
        (filler, vector, (types.float64,), lambda _, filled: filled),
        (minimum, vector, two, _pick("<")),
        (maximum, vector, two, _pick(">")),
        (where, vector, (mask, *two), lambda builder, chosen, a, b: builder.select(chosen, a, b)),
        (every, types.boolean, (mask,), _all_set),
        (load, vector, (array, types.intp), lambda builder, start, at: builder.load(builder.gep(start, [at]), align=4)),
        (
            store,
            types.none,
            (array, types.intp, vector),
            lambda builder, start, at, value: builder.store(value, builder.gep(start, [at]), align=4),
        ),
    ):
        _define(vector, function, result, arguments, emit)


_define_all(ir.FloatType(), types.float32, WIDTH, fill)
_define_all(ir.DoubleType(), types.float64, DOUBLES, fill_doubles)
