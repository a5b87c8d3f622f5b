#pragma once

#include <string_view>

// The files of kernels/, as the build has embedded them.

namespace turnout::gpu::texts {

inline constexpr std::string_view kCommon =
#include "providers/gpu/kernels/common.cl.inc"
    ;
inline constexpr std::string_view kReals =
#include "providers/gpu/kernels/reals.cl.inc"
    ;
inline constexpr std::string_view kScalars =
#include "providers/gpu/kernels/scalars.cl.inc"
    ;
inline constexpr std::string_view kEpilogue =
#include "providers/gpu/kernels/epilogue.cl.inc"
    ;
inline constexpr std::string_view kTiles =
#include "providers/gpu/kernels/tiles.cl.inc"
    ;
inline constexpr std::string_view kWindows =
#include "providers/gpu/kernels/windows.cl.inc"
    ;
inline constexpr std::string_view kRows =
#include "providers/gpu/kernels/rows.cl.inc"
    ;
inline constexpr std::string_view kFinish =
#include "providers/gpu/kernels/finish.cl.inc"
    ;
inline constexpr std::string_view kProduct =
#include "providers/gpu/kernels/product.cl.inc"
    ;
inline constexpr std::string_view kAttention =
#include "providers/gpu/kernels/attention.cl.inc"
    ;
inline constexpr std::string_view kConvolution =
#include "providers/gpu/kernels/convolution.cl.inc"
    ;
inline constexpr std::string_view kDepthwise =
#include "providers/gpu/kernels/depthwise.cl.inc"
    ;
inline constexpr std::string_view kPool =
#include "providers/gpu/kernels/pool.cl.inc"
    ;
inline constexpr std::string_view kReduction =
#include "providers/gpu/kernels/reduction.cl.inc"
    ;
inline constexpr std::string_view kSoftmax =
#include "providers/gpu/kernels/softmax.cl.inc"
    ;
inline constexpr std::string_view kLayerNormalization =
#include "providers/gpu/kernels/layer_normalization.cl.inc"
    ;
inline constexpr std::string_view kInterpolation =
#include "providers/gpu/kernels/interpolation.cl.inc"
    ;
inline constexpr std::string_view kCopy =
#include "providers/gpu/kernels/copy.cl.inc"
    ;
inline constexpr std::string_view kTranspose =
#include "providers/gpu/kernels/transpose.cl.inc"
    ;
inline constexpr std::string_view kRemap =
#include "providers/gpu/kernels/remap.cl.inc"
    ;
inline constexpr std::string_view kGather =
#include "providers/gpu/kernels/gather.cl.inc"
    ;

}  // namespace turnout::gpu::texts
