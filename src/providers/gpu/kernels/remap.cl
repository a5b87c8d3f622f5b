// Each axis whose start is not negative has a map, there in `maps`, from the result's position to the source's. A
// position that maps to a negative one takes the filler, or zero.
KERNEL remap(TENSOR(x), TENSOR(filler), TENSOR(maps), TENSOR(y), int count, Nest result, PerAxis strides,
             PerAxis starts) {
  const int item = ITEM;
  if (item >= count) return;
  int rest = item;
  int offset = 0;
  int is_outside = 0;
  UNROLL for (int axis = 0; axis < MOST_AXES; ++axis) {
    if (axis < result.rank) {
      int position = split_off(&rest, result.sizes[axis]);
      if (starts.along[axis] >= 0) position = ELEMENTS(int, maps)[starts.along[axis] + position];
      is_outside |= position < 0;
      offset += position * strides.along[axis];
    }
  }
  if (is_outside) {
    ELEMENTS(WORD, y)[item] = IS_GIVEN(filler) ? ELEMENTS(WORD, filler)[0] : (WORD)0;
  } else {
    ELEMENTS(WORD, y)[item] = ELEMENTS(WORD, x)[offset];
  }
}
