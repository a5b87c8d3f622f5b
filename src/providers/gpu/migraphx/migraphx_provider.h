#pragma once

#include <memory>
#include <string_view>

#include "providers/provider.h"

namespace turnout::gpu::migraphx {

inline constexpr std::string_view kOptions[] = {"cache_dir", "cached_shapes", "migraphx_fp16_enable"};
inline constexpr std::string_view kIgnoredOptions[] = {"migraphx_arena_extend_strategy",
                                                       "migraphx_bf16_enable",
                                                       "migraphx_exhaustive_tune",
                                                       "migraphx_fp8_enable",
                                                       "migraphx_int8_calibration_table_name",
                                                       "migraphx_int8_enable",
                                                       "migraphx_int8_use_native_calibration_table",
                                                       "migraphx_mem_limit",
                                                       "migraphx_model_cache_dir"};

ProviderStatus probe();
std::unique_ptr<Provider> create_provider(const ProviderSettings& settings);

}  // namespace turnout::gpu::migraphx
