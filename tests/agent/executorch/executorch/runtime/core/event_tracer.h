/* A stand-in for ExecuTorch's header of this name: only what the adapter touches. */
#pragma once

#include <stddef.h>
#include <stdint.h>

using et_timestamp_t = uint64_t;
struct et_tick_ratio_t {
    uint64_t numerator, denominator;
};

namespace executorch::runtime {

template <class Item> struct ArrayRef {
    const Item *items;
    size_t count;
    const Item *data() const { return items; }
    const Item *begin() const { return items; }
    const Item *end() const { return items + count; }
};

} // namespace executorch::runtime

namespace executorch::aten {

enum class ScalarType { Byte, Char, Short, Int, Long, Half, Float, Double, Bool };

/* Two axes of int8. */
struct Tensor {
    int8_t *numbers;
    int32_t sizes[2];
    uint8_t order[2];
    const void *const_data_ptr() const { return numbers; }
    size_t nbytes() const { return static_cast<size_t>(sizes[0] * sizes[1]); }
    ScalarType scalar_type() const { return ScalarType::Char; }
    ptrdiff_t dim() const { return 2; }
    ptrdiff_t size(ptrdiff_t axis) const { return sizes[axis]; }
    runtime::ArrayRef<uint8_t> dim_order() const { return {order, 2}; }
};

} // namespace executorch::aten

namespace executorch::runtime {

et_timestamp_t pal_current_ticks();
et_tick_ratio_t pal_ticks_to_ns_multiplier();

using AllocatorID = uint32_t;
using ChainID = int32_t;
using DebugHandle = uint32_t;
using DelegateDebugIntId = int32_t;
constexpr ChainID kUnsetChainId = -1;
constexpr DebugHandle kUnsetDebugHandle = 0;

enum class Error : uint32_t { Ok };
enum class LoggedEValueType { kIntermediateOutput, kProgramOutput };
enum class EventTracerDebugLogLevel { kNoLogging, kIntermediateOutputs };
class EventTracerFilterBase;

template <class Value> struct Result {
    Result(Value) {}
};

struct EValue {
    ArrayRef<aten::Tensor> tensors;
    bool isTensor() const { return tensors.count == 1; }
    bool isTensorList() const { return tensors.count > 1; }
    const aten::Tensor &toTensor() const { return *tensors.items; }
    ArrayRef<aten::Tensor> toTensorList() const { return tensors; }
};

struct EventTracerEntry {
    int64_t event_id;
};

struct EventTracer {
    using Name = const char *;
    using Done = Result<bool>;

    virtual ~EventTracer() {}
    virtual EventTracerEntry start_profiling(Name, ChainID = -1, DebugHandle = 0) = 0;
    virtual void end_profiling(EventTracerEntry) = 0;
    virtual EventTracerEntry start_profiling_delegate(Name, int32_t) = 0;
    virtual void end_profiling_delegate(EventTracerEntry, const void *, size_t) = 0;
    virtual void log_profiling_delegate(Name, int32_t, uint64_t, uint64_t, const void *, size_t) = 0;
    virtual Done log_evalue(const EValue &, LoggedEValueType) = 0;
    virtual Done log_intermediate_output_delegate(Name, int32_t, const aten::Tensor &) = 0;
    virtual Done log_intermediate_output_delegate(Name, int32_t, ArrayRef<aten::Tensor>) = 0;
    virtual Done log_intermediate_output_delegate(Name, int32_t, const int &) = 0;
    virtual Done log_intermediate_output_delegate(Name, int32_t, const bool &) = 0;
    virtual Done log_intermediate_output_delegate(Name, int32_t, const double &) = 0;
    virtual void set_delegation_intermediate_output_filter(EventTracerFilterBase *) = 0;
    virtual void create_event_block(Name) = 0;
    virtual void track_allocation(AllocatorID, size_t) = 0;
    virtual AllocatorID track_allocator(Name) = 0;

    ChainID chain_id_ = kUnsetChainId;
    DebugHandle debug_handle_ = kUnsetDebugHandle;
    EventTracerDebugLogLevel event_tracer_debug_level_ = EventTracerDebugLogLevel::kNoLogging;
};

} // namespace executorch::runtime
