#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "text.h"
#include "turnout/error.h"

namespace turnout::python {
namespace {

struct Correspondence {
  DataType type;
  int number;
  char kind;
};

constexpr std::array kTypes = {
    Correspondence{DataType::Float32, NPY_FLOAT32, 'f'}, Correspondence{DataType::Int64, NPY_INT64, 'i'},
    Correspondence{DataType::Int32, NPY_INT32, 'i'},     Correspondence{DataType::Bool, NPY_BOOL, 'b'},
    Correspondence{DataType::Float16, NPY_FLOAT16, 'f'}, Correspondence{DataType::Float64, NPY_FLOAT64, 'f'},
    Correspondence{DataType::Int8, NPY_INT8, 'i'},       Correspondence{DataType::Int16, NPY_INT16, 'i'},
    Correspondence{DataType::UInt8, NPY_UINT8, 'u'},     Correspondence{DataType::UInt16, NPY_UINT16, 'u'},
    Correspondence{DataType::UInt32, NPY_UINT32, 'u'},   Correspondence{DataType::UInt64, NPY_UINT64, 'u'},
};

// By their names in ml_dtypes.
constexpr std::pair<DataType, const char*> kExtensionTypes[] = {
    {DataType::BFloat16, "bfloat16"},
    {DataType::Float8E4M3FN, "float8_e4m3fn"},
    {DataType::Float8E4M3FNUZ, "float8_e4m3fnuz"},
    {DataType::Float8E5M2, "float8_e5m2"},
    {DataType::Float8E5M2FNUZ, "float8_e5m2fnuz"},
    {DataType::Float8E8M0, "float8_e8m0fnu"},
    {DataType::Float6E2M3, "float6_e2m3fn"},
    {DataType::Float6E3M2, "float6_e3m2fn"},
    {DataType::Float4E2M1, "float4_e2m1fn"},
    {DataType::Int4, "int4"},
    {DataType::UInt4, "uint4"},
    {DataType::Int2, "int2"},
    {DataType::UInt2, "uint2"},
};

PyArrayObject* raw(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

// Returns a new reference, which is what NumPy's constructors consume.
PyArray_Descr* new_dtype(DataType type) {
  for (const Correspondence& entry : kTypes) {
    if (entry.type == type) return PyArray_DescrFromType(entry.number);
  }
  if (type == DataType::String) return PyArray_DescrFromType(NPY_OBJECT);
  for (const auto& [extension, name] : kExtensionTypes) {
    if (extension != type) continue;
    nb::object dtype = nb::module_::import_("numpy").attr("dtype")(nb::module_::import_("ml_dtypes").attr(name));
    return reinterpret_cast<PyArray_Descr*>(dtype.release().ptr());
  }
  throw Error(ErrorCode::NotImplemented, "NumPy has no type for " + std::string(type_name(type)));
}

DataType type_of(PyArrayObject* array) {
  const PyArray_Descr* dtype = PyArray_DESCR(array);
  if (PyArray_ISUSERDEF(array)) {
    const std::string_view full_name = dtype->typeobj->tp_name;
    for (const auto& [extension, name] : kExtensionTypes) {
      if (full_name.substr(full_name.rfind('.') + 1) == name) return extension;
    }
    return DataType::Undefined;
  }
  // By kind and width, because long and long long are two dtypes for one type.
  const auto width = static_cast<size_t>(PyArray_ITEMSIZE(array));
  for (const Correspondence& entry : kTypes) {
    if (entry.kind == dtype->kind && element_size(entry.type) == width) return entry.type;
  }
  return std::string_view("OSTU").find(dtype->kind) != std::string_view::npos ? DataType::String : DataType::Undefined;
}

nb::object dense_array(PyArrayObject* array, DataType type) {
  return steal_or_raise(PyArray_FromArray(array, new_dtype(type), NPY_ARRAY_CARRAY_RO));
}

std::string element_to_string(nb::handle element) {
  if (!nb::isinstance<nb::bytes>(element)) return from_str(nb::str(element));
  const auto bytes = nb::borrow<nb::bytes>(element);
  return {bytes.c_str(), bytes.size()};
}

Tensor copy_strings(PyArrayObject* array, Shape shape) {
  const nb::object objects = dense_array(array, DataType::String);
  auto* const* element = static_cast<PyObject* const*>(PyArray_DATA(raw(objects)));
  Tensor tensor(DataType::String, std::move(shape));
  for (std::string& text : tensor.values<std::string>()) text = element_to_string(nb::borrow(*element++));
  return tensor;
}

// Over `data`, or over memory of its own where that is null.
nb::object new_array(const Tensor& tensor, void* data) {
  static_assert(sizeof(npy_intp) == sizeof(Shape::value_type));
  const auto* sizes = reinterpret_cast<const npy_intp*>(tensor.shape().data());
  const auto rank = static_cast<int>(tensor.shape().size());
  const int flags = data != nullptr ? NPY_ARRAY_CARRAY : 0;
  return steal_or_raise(
      PyArray_NewFromDescr(&PyArray_Type, new_dtype(tensor.type()), rank, sizes, nullptr, data, flags, nullptr));
}

nb::object to_object_array(const Tensor& strings) {
  nb::object array = new_array(strings, nullptr);
  auto** element = static_cast<PyObject**>(PyArray_DATA(raw(array)));
  for (const std::string& text : strings.values<std::string>()) {
    Py_XDECREF(std::exchange(*element++, to_str(text).release().ptr()));
  }
  return array;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_array(nb::handle object) { return PyArray_Check(object.ptr()); }

bool is_writable(nb::handle array) { return PyArray_ISWRITEABLE(raw(array)); }

bool is_numpy_scalar(nb::handle object) { return PyArray_IsScalar(object.ptr(), Generic); }

nb::object make_array(nb::handle object, DataType type) {
  // Left to itself NumPy rejects ragged lists of strings, which it would accept as objects.
  PyArray_Descr* dtype = type == DataType::Undefined || type == DataType::String ? nullptr : new_dtype(type);
  nb::object array =
      steal_or_raise(PyArray_FromAny(object.ptr(), dtype, 0, 0, NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST, nullptr));
  if (type != DataType::String) return array;
  return steal_or_raise(PyArray_FromAny(object.ptr(), new_dtype(type), 0, 0, NPY_ARRAY_CARRAY_RO, nullptr));
}

std::optional<Tensor> view_array(nb::object& array) {
  const DataType type = type_of(raw(array));
  if (type == DataType::Undefined) return std::nullopt;
  Shape shape(PyArray_DIMS(raw(array)), PyArray_DIMS(raw(array)) + PyArray_NDIM(raw(array)));
  if (type == DataType::String) return copy_strings(raw(array), std::move(shape));
  if (!PyArray_ISCARRAY_RO(raw(array))) array = dense_array(raw(array), type);
  return Tensor::borrow(type, std::move(shape), PyArray_DATA(raw(array)));
}

nb::object to_array(Tensor tensor) {
  if (tensor.type() == DataType::String) return to_object_array(tensor);
  if (tensor.size() == 0) return new_array(tensor, nullptr);

  nb::object array = new_array(tensor, tensor.data());
  nb::capsule owner(new Tensor(std::move(tensor)), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(raw(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace turnout::python
