/* A whole provider: it runs Relu, and MatMul of two matrices, on float tensors. Turnout gives every other node to the
 * next provider in the list. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <turnout/provider.h>

enum { FLOAT32 = 1, HIGHEST_RANK = 8 };

struct Array {
  int32_t rank;
  int64_t shape[HIGHEST_RANK];
  const float* data;
  float* owned;
};

struct Step {
  int is_product;
  int32_t a, b, result;
};

struct Program {
  size_t value_count, step_count, input_count, output_count;
  struct Array* constants; /* An entry for each value of the graph. */
  struct Step* steps;
  int32_t* ends; /* The inputs, then the outputs. */
};

struct Instance {
  const struct Program* program;
  struct Array values[];
};

static int32_t fail(struct TurnoutText* error, int32_t status, const char* reason) {
  snprintf(error->text, sizeof(error->text), "%s", reason);
  return status;
}

static int32_t out_of_memory(struct TurnoutText* error) { return fail(error, TURNOUT_OUT_OF_MEMORY, "malloc failed"); }

static size_t size_of(const struct Array* array) {
  size_t size = 1;
  for (int32_t axis = 0; axis < array->rank; ++axis) size *= (size_t)array->shape[axis];
  return size;
}

static void point_at(struct Array* array, int32_t rank, const int64_t* shape, const void* data) {
  array->rank = rank;
  for (int32_t axis = 0; axis < rank; ++axis) array->shape[axis] = shape[axis];
  array->data = data;
}

static float* allocate(struct Array* array, int32_t rank, const int64_t* shape) {
  point_at(array, rank, shape, NULL);
  free(array->owned);
  array->data = array->owned = calloc(size_of(array) + 1, sizeof(float));
  return array->owned;
}

static int32_t probe(struct TurnoutDevice* devices, size_t capacity, size_t* count, struct TurnoutText* error) {
  if (capacity == 0) return fail(error, TURNOUT_FAILED, "there is no room for a device");
  devices[0] = (struct TurnoutDevice){.kind = TURNOUT_DEVICE_OTHER, .memory = 1LL << 32, .name = {"Plain C loops"}};
  *count = 1;
  return TURNOUT_OK;
}

/* A real provider would keep its device's handle and its options here. */
static int32_t create(const struct TurnoutSettings* settings, void** provider, struct TurnoutText* error) {
  int32_t* device_id = malloc(sizeof(int32_t));
  if (device_id == NULL) return out_of_memory(error);
  *device_id = settings->device_id;
  *provider = device_id;
  return TURNOUT_OK;
}

static const char* refusal_of(const struct TurnoutGraph* graph, const struct TurnoutNode* node) {
  const int is_product = strcmp(node->op_type, "MatMul") == 0;
  if (node->domain[0] != 0 || !(is_product || strcmp(node->op_type, "Relu") == 0)) return "it has only Relu and MatMul";
  for (size_t i = 0; i < node->inputs.count; ++i) {
    const struct TurnoutTensor* input = &graph->values[node->inputs.values[i]].tensor;
    if (input->type != FLOAT32) return "it computes only in float";
    if (input->rank < 0 || input->rank > HIGHEST_RANK) return "it needs a known rank of up to eight";
    if (is_product && input->rank != 2) return "it multiplies only matrices";
  }
  return NULL;
}

static int32_t claim(void* provider, const struct TurnoutGraph* graph, const char** refusals,
                     struct TurnoutText* error) {
  (void)provider, (void)error;
  for (size_t i = 0; i < graph->node_count; ++i) refusals[i] = refusal_of(graph, &graph->nodes[i]);
  return TURNOUT_OK;
}

static void release_program(void* handle) {
  struct Program* program = handle;
  for (size_t i = 0; program->constants != NULL && i < program->value_count; ++i) free(program->constants[i].owned);
  free(program->constants);
  free(program->steps);
  free(program->ends);
  free(program);
}

/* The graph is gone after compile(), so all that a run needs of it is copied. */
static int copy_graph(const struct TurnoutGraph* graph, struct Program* program) {
  *program = (struct Program){graph->value_count,
                              graph->node_count,
                              graph->inputs.count,
                              graph->outputs.count,
                              calloc(graph->value_count + 1, sizeof(struct Array)),
                              calloc(graph->node_count + 1, sizeof(struct Step)),
                              calloc(graph->inputs.count + graph->outputs.count + 1, sizeof(int32_t))};
  if (program->constants == NULL || program->steps == NULL || program->ends == NULL) return 0;
  for (size_t i = 0; i < graph->inputs.count; ++i) program->ends[i] = graph->inputs.values[i];
  for (size_t i = 0; i < graph->outputs.count; ++i) program->ends[graph->inputs.count + i] = graph->outputs.values[i];
  for (size_t i = 0; i < graph->node_count; ++i) {
    const struct TurnoutList in = graph->nodes[i].inputs;
    program->steps[i] =
        (struct Step){in.count == 2, in.values[0], in.values[in.count - 1], graph->nodes[i].outputs.values[0]};
  }
  for (size_t i = 0; i < graph->value_count; ++i) {
    const struct TurnoutTensor* tensor = &graph->values[i].tensor;
    if (!graph->values[i].is_constant) continue;
    float* copy = allocate(&program->constants[i], tensor->rank, tensor->shape);
    if (copy == NULL) return 0;
    for (size_t at = 0; at < size_of(&program->constants[i]); ++at) copy[at] = ((const float*)tensor->data)[at];
  }
  return 1;
}

static int32_t compile(void* provider, const struct TurnoutGraph* graph, const struct TurnoutCompileOptions* options,
                       void** handle, struct TurnoutText* error) {
  (void)provider, (void)options;
  struct Program* program = malloc(sizeof(struct Program));
  if (program == NULL) return out_of_memory(error);
  if (!copy_graph(graph, program)) {
    release_program(program);
    return out_of_memory(error);
  }
  *handle = program;
  return TURNOUT_OK;
}

static int32_t instantiate(void* handle, void** result, struct TurnoutText* error) {
  const struct Program* program = handle;
  struct Instance* instance = calloc(1, sizeof(struct Instance) + program->value_count * sizeof(struct Array));
  if (instance == NULL) return out_of_memory(error);
  instance->program = program;
  for (size_t i = 0; i < program->value_count; ++i) {
    const struct Array* constant = &program->constants[i];
    point_at(&instance->values[i], constant->rank, constant->shape, constant->data);
  }
  *result = instance;
  return TURNOUT_OK;
}

static void release_instance(void* handle) {
  struct Instance* instance = handle;
  for (size_t i = 0; i < instance->program->value_count; ++i) free(instance->values[i].owned);
  free(instance);
}

static int32_t relu(const struct Array* x, struct Array* result, struct TurnoutText* error) {
  float* y = allocate(result, x->rank, x->shape);
  if (y == NULL) return out_of_memory(error);
  for (size_t i = 0, size = size_of(x); i < size; ++i) y[i] = x->data[i] < 0 ? 0 : x->data[i];
  return TURNOUT_OK;
}

static int32_t multiply(const struct Array* a, const struct Array* b, struct Array* result, struct TurnoutText* error) {
  const int64_t rows = a->shape[0], depth = a->shape[1], columns = b->shape[1];
  /* This is the caller's mistake, so it must not cause a failover. */
  if (b->shape[0] != depth) return fail(error, TURNOUT_INVALID_ARGUMENT, "MatMul's inner sizes differ");
  float* y = allocate(result, 2, (const int64_t[]){rows, columns});
  if (y == NULL) return out_of_memory(error);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; ++j) y[i * columns + j] += a->data[i * depth + k] * b->data[k * columns + j];
    }
  }
  return TURNOUT_OK;
}

static int32_t run(void* handle, const struct TurnoutTensor* inputs, struct TurnoutTensor* outputs,
                   struct TurnoutText* error) {
  struct Instance* instance = handle;
  const struct Program* program = instance->program;
  struct Array* values = instance->values;
  for (size_t i = 0; i < program->input_count; ++i)
    point_at(&values[program->ends[i]], inputs[i].rank, inputs[i].shape, inputs[i].data);
  for (size_t i = 0; i < program->step_count; ++i) {
    const struct Step step = program->steps[i];
    const int32_t status = step.is_product ? multiply(&values[step.a], &values[step.b], &values[step.result], error)
                                           : relu(&values[step.a], &values[step.result], error);
    if (status != TURNOUT_OK) return status;
  }
  for (size_t i = 0; i < program->output_count; ++i) {
    const struct Array* output = &values[program->ends[program->input_count + i]];
    outputs[i] = (struct TurnoutTensor){FLOAT32, output->rank, output->shape, output->data};
  }
  return TURNOUT_OK;
}

const struct TurnoutProvider* turnout_provider(void) {
  static const struct TurnoutProvider table = {.abi_version = TURNOUT_PROVIDER_ABI_VERSION,
                                               .name = "ExampleExecutionProvider",
                                               .probe = probe,
                                               .create = create,
                                               .destroy = free,
                                               .claim = claim,
                                               .compile = compile,
                                               .release_program = release_program,
                                               .instantiate = instantiate,
                                               .release_instance = release_instance,
                                               .run = run};
  return &table;
}
