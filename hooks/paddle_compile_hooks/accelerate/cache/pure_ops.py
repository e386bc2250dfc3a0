"""The ops whose result depends only on their inputs and attributes.

Paddle folds any op whose inputs are constant, even one that reads a file or draws random numbers.
A stored result of such an op would go stale, so only the results of those listed here are stored.
"""

from __future__ import annotations

from typing import Iterable

_DIALECTS = "builtin", "pd_op", "onednn_op"
_PURE_IN_PIR = """
    parameter constant combine shadow_output
    full full_like full_int_array full_with_tensor assign assign_value arange linspace logspace eye
    meshgrid one_hot sequence_mask shape shape64 numel cast share_data memcpy memcpy_d2h memcpy_h2d

    reshape squeeze unsqueeze flatten transpose expand expand_as tile repeat_interleave concat stack
    split split_with_num unbind unstack slice strided_slice flip roll pad pad3d tril triu diag
    diagonal diag_embed gather gather_nd index_select index_sample take_along_axis put_along_axis
    scatter scatter_nd_add index_put masked_select masked_fill set_value set_value_with_tensor where
    nonzero embedding pixel_shuffle pixel_unshuffle unfold broadcast_tensors reverse crop fill
    range_v2 tril_indices triu_indices assign_out onednn_to_paddle_layout

    add add_n subtract multiply divide floor_divide remainder elementwise_pow maximum minimum scale
    increment pow square sqrt rsqrt reciprocal exp expm1 log log2 log10 log1p abs sign floor ceil
    round trunc clip sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf
    lerp logit fmax fmin real imag complex as_real as_complex
    equal not_equal less_than less_equal greater_than greater_equal isnan isinf isfinite
    logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_not
    sum mean prod max min all any argmax argmin argsort topk cumsum cumprod logsumexp p_norm norm
    amax amin frobenius_norm squared_l2_norm searchsorted

    relu relu6 leaky_relu prelu elu gelu silu swish mish softplus sigmoid hardsigmoid hardswish
    softmax log_softmax matmul bmm addmm einsum inverse fc fused_matmul layer_norm group_norm pool2d
    conv2d depthwise_conv2d conv2d_transpose fused_conv2d fused_elementwise_add
    fused_elementwise_sub fused_elementwise_mul fused_elementwise_div fused_transpose
    nearest_interp linear_interp bilinear_interp bicubic_interp trilinear_interp grid_sample
    affine_grid linear_v2 dot mv kron selu hardtanh instance_norm rms_norm conv3d pool3d
"""
# Those that a legacy program has under another name.
_PURE_IN_LEGACY = """
    fill_constant fill_any_like fill_constant_batch_size_like range one_hot_v2 size
    reshape2 squeeze2 unsqueeze2 flatten2 flatten_contiguous_range transpose2 expand_v2 expand_as_v2
    tril_triu diag_v2 where_index lookup_table lookup_table_v2 isnan_v2 isinf_v2 isfinite_v2
    elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_floordiv
    elementwise_mod elementwise_max elementwise_min mul matmul_v2 hard_sigmoid hard_swish
    reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_all reduce_any arg_max arg_min
    top_k_v2 nearest_interp_v2 linear_interp_v2 bilinear_interp_v2 bicubic_interp_v2
    trilinear_interp_v2 grid_sampler
"""
PURE = frozenset((_PURE_IN_PIR + _PURE_IN_LEGACY).split())


def not_known_as_pure(ops: Iterable[str]) -> list[str]:
    """Returns those of the ops that are not listed, without the dialect that PIR puts first."""
    names = set()
    for op in ops:
        dialect, _, name = op.rpartition(".")
        names.add(name.rstrip("_") if dialect in _DIALECTS else op)  # `add_` is `add`, in place
    return sorted(names - PURE)
