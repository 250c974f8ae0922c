/* A stand-in for TFLM's header of this name, with one small model built in. */
#pragma once

#include <stddef.h>

#include "micro_profiler_interface.h"

enum TfLiteStatus : int { kTfLiteOk };

struct TfLiteIntArray {
    int size;
    int data[2];
};

struct TfLiteEvalTensor {
    struct {
        void *data;
    } data;
    const TfLiteIntArray *dims;
};

namespace tflite {

template <class Item> struct List {
    uint32_t count;
    Item items[4];
    uint32_t size() const { return count; }
    Item Get(uint32_t index) const { return items[index]; }
};

struct Tensor {
    int code;
    List<float> scales;
    List<int64_t> zero_points;
    int type() const { return code; }
    const Tensor *quantization() const { return scales.count ? this : nullptr; }
    const List<float> *scale() const { return &scales; }
    const List<int64_t> *zero_point() const { return &zero_points; }
};

struct Operator {
    List<int32_t> results;
    const List<int32_t> *outputs() const { return &results; }
};

struct SubGraph {
    List<const Tensor *> all;
    List<const Operator *> steps;
    List<int32_t> first, last;
    const List<const Tensor *> *tensors() const { return &all; }
    const List<const Operator *> *operators() const { return &steps; }
    const List<int32_t> *inputs() const { return &first; }
    const List<int32_t> *outputs() const { return &last; }
};

struct Model {
    List<const SubGraph *> graphs;
    const List<const SubGraph *> *subgraphs() const { return &graphs; }
};

struct MicroInterpreterGraph {
    int subgraph, index;
    TfLiteEvalTensor tensors[4];
    int GetCurrentSubgraphIndex() { return subgraph; }
    int GetCurrentOperatorIndex() { return index; }
    MicroInterpreterGraph *GetAllocations() { return this; }
};

namespace built_in {
const Tensor input = {9, {1, {0.5f}}, {1, {-3}}}, doubled = {9, {1, {0.25f}}, {1, {7}}};
const Tensor left = {3, {}, {}}, right = {3, {}, {}};
const Operator loop = {{1, {1}}}, split = {{2, {2, 3}}};
const SubGraph graph = {
    {4, {&input, &doubled, &left, &right}}, {2, {&loop, &split}}, {1, {0}}, {2, {2, 3}}};
const Model model = {{1, {&graph}}};
const TfLiteIntArray pair = {2, {1, 2}}, single = {1, {1}};
} // namespace built_in

/* WHILE, around an ADD in subgraph 2, doubles two numbers. SPLIT adds one to each and parts them.
 * Every tensor lies in the same two bytes.
 */
class MicroInterpreter {
  public:
    MicroInterpreter(size_t arena_used, MicroProfilerInterface *profiler)
        : arena_used_(arena_used), profiler_(profiler) {}

    size_t arena_used_bytes() const { return arena_used_; }

    TfLiteStatus Invoke() {
        const char letter = *statuses ? *statuses++ : '.';
        const uint32_t parent = Begin("WHILE", 0, 0);
        const uint32_t child = Begin("ADD", 2, 0);
        for (uint8_t &each : arena_) each = static_cast<uint8_t>(each * 2);
        End(child);
        End(parent);
        if (letter == 'a') return static_cast<TfLiteStatus>(15);
        const uint32_t last = Begin("SPLIT", 0, 1);
        for (uint8_t &each : arena_) each++;
        End(last);
        return static_cast<TfLiteStatus>(letter == '.' ? 0 : letter - '0');
    }

    /* One for each inference: '.' works, 'a' stops early in ADD, and a digit fails in SPLIT. */
    const char *statuses = "";

  private:
    uint32_t Begin(const char *tag, int subgraph, int index) {
        graph_.subgraph = subgraph;
        graph_.index = index;
        return profiler_ ? profiler_->BeginEvent(tag) : 0;
    }
    void End(uint32_t event) {
        if (profiler_) profiler_->EndEvent(event);
    }

    size_t arena_used_;
    MicroProfilerInterface *profiler_;
    uint8_t arena_[2] = {};
    const Model *model_ = &built_in::model;
    bool tensors_allocated_ = true;
    MicroInterpreterGraph graph_ = {0,
                                    0,
                                    {{{arena_}, &built_in::pair},
                                     {{arena_}, &built_in::pair},
                                     {{arena_}, &built_in::single},
                                     {{arena_ + 1}, &built_in::single}}};
};

} // namespace tflite
