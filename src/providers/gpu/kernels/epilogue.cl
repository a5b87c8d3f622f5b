// What products and convolutions do to a result while it is in a register.

typedef struct {
  float low;
  float high;
  int applies_gelu;
} Activation;

#define EPILOGUE TENSOR(bias), TENSOR(residual), Activation activation
#define FINISH(sum, channel, index)                                          \
  activate((sum) + (IS_GIVEN(bias) ? LOAD(REALS(bias), channel) : 0.0f) +    \
               (IS_GIVEN(residual) ? LOAD(REALS(residual), index) : 0.0f),   \
           activation)

FUNCTION float clamp_to(float x, Activation activation) {
  x = x < activation.low ? activation.low : x;
  return x > activation.high ? activation.high : x;
}

FUNCTION float activate(float x, Activation activation) {
  return activation.applies_gelu ? gelu(x) : clamp_to(x, activation);
}
