"""A vector of float32 as a numba type, so that scalar-looking code solves WIDTH problems at once, in registers.

These are LLVM's generic vectors, which it maps to whatever the processor has: AVX-512, AVX2, SSE or NEON.
Vectors take + - * / and abs; < and > give masks, which take & and |. A number beside a vector fills every lane.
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

WIDTH = 16
Vector = Any
Mask = Any
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)


class _LanesType(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


_vector, _mask = _LanesType("lanes_float32"), _LanesType("lanes_bool")
_vectors = types.Array(types.float32, 1, "C")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _vector else _BITS)


def aligned_zeros(*n_vectors: int) -> list[np.ndarray]:
    """Each float32[n × WIDTH] for `load` and `store`, with every vector in one cache line."""
    whole = zeros_on_cache_lines(sum(n_vectors) * WIDTH)
    return [whole[a * WIDTH : b * WIDTH] for a, b in pairwise(accumulate(n_vectors, initial=0))]


def _define(name: Any, result: Any, arguments: tuple, emit: Callable[..., Any]) -> Any:
    """Teaches numba an operator, or a new function of that name. `emit(builder, *values)` writes its instructions."""

    def only_compiled(*_: Any) -> Any:
        raise NotImplementedError(f"{name} exists only in compiled code.")

    function = only_compiled if isinstance(name, str) else name
    choices = [(_vector, types.float64) if kind == _vector else (kind,) for kind in arguments]
    # An operator on plain numbers stays numba's own.
    signatures = [kinds for kinds in product(*choices) if function is only_compiled or {_vector, _mask} & set(kinds)]

    def result_of(*given: Any) -> Any:
        return result if tuple(map(types.unliteral, given)) in signatures else None

    typers: list[Any] = [lambda a: result_of(a), lambda a, b: result_of(a, b), lambda a, b, c: result_of(a, b, c)]
    type_callable(function)(lambda _: typers[len(arguments) - 1])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = (_operand(context, builder, *pair) for pair in zip(signature.args, values, strict=True))
        value = emit(builder, *operands)
        return context.get_dummy_value() if result == types.none else value

    for kinds in signatures:
        lower_builtin(function, *kinds)(lower)
    return function


def _operand(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _vectors:
        return builder.bitcast(context.make_array(kind)(context, builder, value).data, _FLOATS.as_pointer())
    if kind == types.float64:
        first = builder.insert_element(_FLOATS(None), builder.fptrunc(value, ir.FloatType()), ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
    return value


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-add and nothing else.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _llvm_function(name: str) -> Callable[..., Any]:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    return lambda builder, a: builder.call(
        get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32"), [a]
    )


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _pick(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _all_set(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("==", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(-1))


_ONE, _TWO = (_vector,), (_vector, _vector)
for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), _vector, _TWO, _arithmetic(f"f{_name}"))
    _define(getattr(operator, f"i{_name}"), _vector, _TWO, _arithmetic(f"f{_name}"))
_define(operator.truediv, _vector, _TWO, _arithmetic("fdiv"))
_define(operator.lt, _mask, _TWO, _comparison("<"))
_define(operator.gt, _mask, _TWO, _comparison(">"))
_define(operator.and_, _mask, (_mask, _mask), lambda builder, a, b: builder.and_(a, b))
_define(operator.or_, _mask, (_mask, _mask), lambda builder, a, b: builder.or_(a, b))
_define(abs, _vector, _ONE, _llvm_function("fabs"))

fill = _define("fill", _vector, _ONE, lambda _, number: number)
sqrt = _define("sqrt", _vector, _ONE, _llvm_function("sqrt"))
minimum = _define("minimum", _vector, _TWO, _pick("<"))
maximum = _define("maximum", _vector, _TWO, _pick(">"))
where = _define("where", _vector, (_mask, *_TWO), lambda builder, mask, a, b: builder.select(mask, a, b))
every = _define("every", types.boolean, (_mask,), _all_set)
load = _define(
    "load", _vector, (_vectors, types.intp), lambda builder, array, at: builder.load(builder.gep(array, [at]), align=4)
)
store = _define(
    "store",
    types.none,
    (_vectors, types.intp, _vector),
    lambda builder, array, at, value: builder.store(value, builder.gep(array, [at]), align=4),
)
