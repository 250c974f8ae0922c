/* ExecuTorch's names, times and tensors in the agent's terms. Include pmu_bridge_executorch.h. */
#ifndef PMU_BRIDGE_EXECUTORCH_PARTS_H
#define PMU_BRIDGE_EXECUTORCH_PARTS_H

#include <executorch/runtime/core/event_tracer.h>
#include <string.h>

#include "pmu_bridge.h"
#include "pmu_bridge_decimal.h"

/* Room for one copy of each event's name. It may be defined for the whole build. */
#ifndef PMUB_EXECUTORCH_NAME_BYTES
#define PMUB_EXECUTORCH_NAME_BYTES 1024
#endif

namespace pmub {
namespace detail {

/* The rest of `text`, or null if it does not begin with `prefix`. */
inline const char *After(const char *prefix, const char *text) {
    if (!text) return nullptr;
    while (*prefix && *prefix == *text) prefix++, text++;
    return *prefix ? nullptr : text;
}

struct Numbered {
    template <size_t size> Numbered(const char (&prefix)[size], uint32_t number) {
        static_assert(size + sizeof(Decimal) <= sizeof text, "the prefix is too long");
        memcpy(text, prefix, size);
        strcpy(text + size - 1, Decimal().Format(number));
    }
    char text[32];
};

/* The agent keeps a tag's address, and ExecuTorch's names last only for the call. */
class Names {
  public:
    const char *Keep(const char *name, int32_t id) {
        return Keep(name ? name : Numbered("delegate_", static_cast<uint32_t>(id)).text);
    }

    const char *Keep(const char *name) {
        if (!name) return "unnamed";
        const size_t size = strlen(name) + 1;
        /* Names come in the same order each time, so the one after the last is the best guess. */
        for (size_t searched = 0; searched < used_;) {
            if (next_ == used_) next_ = 0;
            const char *kept = text_ + next_;
            const size_t kept_size = strlen(kept) + 1;
            next_ += kept_size;
            searched += kept_size;
            if (kept_size == size && !memcmp(kept, name, size)) return kept;
        }
        if (size > sizeof text_ - used_) return "(raise PMUB_EXECUTORCH_NAME_BYTES)";
        const char *kept = strcpy(text_ + used_, name);
        next_ = used_ += size;
        return kept;
    }

  private:
    size_t used_ = 0;
    size_t next_ = 0;
    char text_[PMUB_EXECUTORCH_NAME_BYTES] = {};
};

/* Turns a delegate's timestamps into the agent's ticks. Ports often give ExecuTorch a made-up tick
 * ratio, or the cycle counter that the agent resets, so each delegate call is timed on both clocks.
 */
class EtClock {
  public:
    void BeginCheck(const pmub_config_t &config) {
        checking_ = true;
        began_ = Read(config);
    }

    void EndCheck(pmub_agent_t *agent) {
        if (checking_ && in_use_) {
            const pmub_config_t &config = agent->config;
            const Reading ended = Read(config);
            const uint64_t theirs = Ticks(config, ended.theirs - began_.theirs);
            const uint64_t least = Between(config, began_.after, ended.before);
            const uint64_t most = Between(config, began_.before, ended.after);
            const uint64_t slack = Ticks(config, 1) + 2 + most / 16;
            disagrees_ = theirs + slack < least || theirs > most + slack;
            if (disagrees_) Warn(agent, "ExecuTorch's clock is wrong: events left out");
        }
        checking_ = in_use_ = false;
    }

    /* False if the event must be left out. */
    bool Convert(pmub_agent_t *agent, et_timestamp_t start, et_timestamp_t end, uint32_t *ago,
                 uint32_t *elapsed) {
        in_use_ = true;
        if (disagrees_) return false;
        *elapsed = Ticks(agent->config, end - start);
        if (end < start || *elapsed == UINT32_MAX) {
            Warn(agent, "Left out a delegate event: impossible times");
            return false;
        }
        const et_timestamp_t now = ::executorch::runtime::pal_current_ticks();
        *ago = now > start ? Ticks(agent->config, now - start) : 0;
        return true;
    }

  private:
    struct Reading {
        uint32_t before;
        et_timestamp_t theirs;
        uint32_t after;
    };

    static Reading Read(const pmub_config_t &config) {
        return {config.now(config.port_context), ::executorch::runtime::pal_current_ticks(),
                config.now(config.port_context)};
    }

    static uint32_t Between(const pmub_config_t &config, uint32_t from, uint32_t to) {
        return to - from + (to < from ? config.tick_wrap : 0);
    }

    /* UINT32_MAX if there are too many. */
    static uint32_t Ticks(const pmub_config_t &config, et_timestamp_t theirs) {
        const uint64_t giga = 1000000000;
        const et_tick_ratio_t ratio = ::executorch::runtime::pal_ticks_to_ns_multiplier();
        uint64_t ns, scaled;
        if (!ratio.denominator || __builtin_mul_overflow(theirs, ratio.numerator, &ns) ||
            __builtin_mul_overflow(ns / ratio.denominator, config.tick_hz, &scaled) ||
            scaled >= UINT32_MAX * giga) {
            return UINT32_MAX;
        }
        return static_cast<uint32_t>((scaled + giga / 2) / giga);
    }

    /* Once in each of the host's runs, so that every result has it. */
    void Warn(pmub_agent_t *agent, const char *text) {
        if (warned_in_ != agent->run.number + 1u) pmub_log(agent, PMUB_WARNING, text);
        warned_in_ = agent->run.number + 1u;
    }

    Reading began_ = {};
    uint32_t warned_in_ = 0;
    bool checking_ = false;
    bool in_use_ = false;
    bool disagrees_ = false;
};

inline const char *EtTypeName(::executorch::aten::ScalarType type) {
    using Type = ::executorch::aten::ScalarType;
    switch (type) {
    case Type::Byte: return "uint8";
    case Type::Char: return "int8";
    case Type::Short: return "int16";
    case Type::Int: return "int32";
    case Type::Long: return "int64";
    case Type::Half: return "float16";
    case Type::Float: return "float32";
    case Type::Double: return "float64";
    case Type::Bool: return "bool";
    default: return "another type"; /* the host keeps its bytes */
    }
}

/* The axes come in their order in memory, so a channels-last tensor has its channels last. */
inline bool EtTensor(const ::executorch::aten::Tensor &from, pmub_tensor_t *tensor) {
    tensor->data = const_cast<void *>(from.const_data_ptr());
    tensor->size = static_cast<uint32_t>(from.nbytes());
    tensor->type = EtTypeName(from.scalar_type());
    tensor->rank = static_cast<uint32_t>(from.dim());
    const auto *order = from.dim_order().data();
    for (uint32_t axis = 0; axis < tensor->rank && axis < PMUB_MAX_RANK; axis++) {
        tensor->shape[axis] = static_cast<int32_t>(from.size(order ? order[axis] : axis));
    }
    return tensor->data || !tensor->size;
}

/* get_input is deprecated, but nothing else tells where an input that has been set lies. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
template <class Method> bool EtInput(const Method &method, pmub_tensor_t *tensor) {
    return method.inputs_size() && method.get_input(0).isTensor() &&
           EtTensor(method.get_input(0).toTensor(), tensor);
}
#pragma GCC diagnostic pop

template <class Number> pmub_tensor_t Scalar(const Number &number, const char *type) {
    pmub_tensor_t tensor = {};
    tensor.data = const_cast<Number *>(&number);
    tensor.size = sizeof number;
    tensor.type = type;
    return tensor;
}

} // namespace detail
} // namespace pmub

#endif
