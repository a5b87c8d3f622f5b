#include "values.h"

#include <optional>
#include <utility>

#include "arrays.h"
#include "gil.h"
#include "text.h"
#include "turnout/error.h"

namespace turnout::python {
namespace {

const ValueInfo* find_input(const Session& session, const std::string& name) {
  for (const auto* list : {&session.inputs(), &session.overridable_initializers()}) {
    for (const ValueInfo& info : *list) {
      if (info.name == name) return &info;
    }
  }
  return nullptr;
}

[[noreturn]] void reject(const ValueInfo& info, const std::string& given) {
  throw Error(ErrorCode::InvalidArgument, "input '" + info.name + "' expects " + info.type + ", but got " + given);
}

bool is_list(nb::handle object) { return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object); }

bool is_python_scalar(nb::handle object) {
  return PyLong_Check(object.ptr()) || PyFloat_Check(object.ptr()) || nb::isinstance<nb::str>(object);
}

// Whatever has a dtype keeps it; plain Python values take the model's.
nb::object as_array(const ValueInfo& info, nb::handle object) {
  if (is_array(object)) return nb::borrow(object);
  if (is_numpy_scalar(object)) return make_array(object, DataType::Undefined);
  if (!is_list(object) && !is_python_scalar(object)) {
    reject(info, "an object of class " + class_name(object) + "; pass a NumPy array or a list");
  }
  try {
    return make_array(object, info.element_type);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError) && !error.matches(PyExc_OverflowError)) {
      throw;
    }
    reject(info, "a " + class_name(object) + " that does not convert: " + from_str(nb::str(error.value())));
  }
}

/// The maps of a sequence mostly share their keys, which are then converted once.
class DictMaker {
 public:
  nb::dict operator()(const Map& map) {
    if (map.keys.data() != source_.data() || map.keys.size() != source_.size()) keys_ = items_of(source_ = map.keys);
    nb::dict result;
    const bool holds_floats = map.values.type() == DataType::Float32;
    const nb::list values = holds_floats ? nb::list() : items_of(map.values);
    for (size_t i = 0; i < keys_.size(); ++i) {
      const nb::object value =
          holds_floats ? nb::object(nb::float_(map.values.data<float>()[i])) : nb::object(values[i]);
      if (PyDict_SetItem(result.ptr(), PyList_GET_ITEM(keys_.ptr(), i), value.ptr()) < 0) throw nb::python_error();
    }
    return result;
  }

 private:
  static nb::list items_of(const Tensor& vector) {
    return nb::borrow<nb::list>(to_array(vector).attr("ravel")().attr("tolist")());
  }

  Tensor source_;
  nb::list keys_;
};

nb::object to_object(Value value, std::optional<DictMaker>& dicts) {
  if (value.is_tensor()) return to_array(std::move(value.tensor()));
  if (value.is_sequence()) return to_list(std::move(value.sequence()));
  if (value.is_none()) return nb::none();
  return (dicts ? *dicts : dicts.emplace())(value.map());
}

}  // namespace

Feed::Feed(const Session& session, nb::handle mapping) {
  nb::object items = nb::borrow(mapping);
  if (!nb::isinstance<nb::dict>(items)) {
    if (!nb::hasattr(items, "keys")) {
      throw nb::type_error(("input_feed must map names to arrays, but is a " + class_name(items)).c_str());
    }
    items = nb::handle(&PyDict_Type)(items);
  }
  const auto dict = nb::borrow<nb::dict>(items);
  arrays_.reserve(dict.size());
  inputs_.reserve(dict.size());
  for (const auto [key, object] : dict) {
    std::string name = from_str(key);
    Value value = convert(session, name, nb::borrow(object));
    inputs_.push_back({std::move(name), std::move(value)});
  }
}

Value Feed::convert(const Session& session, const std::string& name, nb::handle object) {
  // The usual case needs nothing from the model, so it looks up no name.
  if (is_array(object)) {
    if (std::optional<Tensor> tensor = view_array(arrays_.emplace_back(nb::borrow(object)))) return std::move(*tensor);
  }
  // An OrtValue.
  if (const nb::object stored = nb::getattr(object, "_stored", nb::none()); nb::isinstance<StoredValue>(stored))
    return fetched(nb::cast<const StoredValue&>(stored));
  const ValueInfo* info = find_input(session, name);
  // The session reports an unknown name, with the ones that it has.
  if (info == nullptr || object.is_none()) return {};
  // As in onnxruntime, a list of one dict will do for a map.
  const bool is_wrapped =
      info->key_type != DataType::Undefined && !info->is_sequence && is_list(object) && nb::len(object) == 1;
  if (is_wrapped) return convert_element(*info, nb::object(object[0]));
  if (!info->is_sequence || !is_list(object)) return convert_element(*info, object);

  std::vector<Value> sequence;
  for (const nb::handle element : object) sequence.push_back(convert_element(*info, element));
  return Value(std::move(sequence));
}

Value Feed::convert_element(const ValueInfo& info, nb::handle object) {
  if (info.key_type == DataType::Undefined) return convert_tensor(info, object);
  if (!nb::isinstance<nb::dict>(object)) reject(info, "an object of class " + class_name(object) + "; pass a dict");
  ValueInfo of_keys = info;
  of_keys.element_type = info.key_type;
  const auto dict = nb::borrow<nb::dict>(object);
  return Value(Map{convert_tensor(of_keys, dict.keys()), convert_tensor(info, dict.values())});
}

Tensor Feed::convert_tensor(const ValueInfo& info, nb::handle object) {
  nb::object& array = arrays_.emplace_back(as_array(info, object));
  std::optional<Tensor> tensor = view_array(array);
  if (!tensor) reject(info, "an array of " + from_str(nb::str(nb::getattr(array, "dtype"))));
  return std::move(*tensor);
}

Value fetched(const StoredValue& stored) {
  if (stored.is_on_host()) return stored.to_host();
  const WithoutGil unlocked;
  return stored.to_host();
}

nb::list to_list(std::vector<Value> values) {
  nb::list list;
  std::optional<DictMaker> dicts;
  for (Value& value : values) list.append(to_object(std::move(value), dicts));
  return list;
}

}  // namespace turnout::python
