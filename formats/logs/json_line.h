#pragma once

#include <rapidjson/document.h>

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace tunerd::logs {

using JsonValue = rapidjson::Value;

// One line of JSON as Python writes it: with NaN and Infinity.
class JsonLine {
 public:
  static constexpr int deepest = 32;

  // Throws InputError.
  explicit JsonLine(std::string_view text);
  JsonLine(const JsonLine&) = delete;
  JsonLine& operator=(const JsonLine&) = delete;

  const JsonValue& root() const { return document_; }

 private:
  struct Document : rapidjson::Document {
    using rapidjson::Document::Document;
    // RapidJSON's handlers have no virtual methods: these hide the document's own, and count the depth.
    // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
    bool StartObject() { return ++depth <= deepest && rapidjson::Document::StartObject(); }
    bool StartArray() { return ++depth <= deepest && rapidjson::Document::StartArray(); }
    bool EndObject(rapidjson::SizeType size) { return depth-- > 0 && rapidjson::Document::EndObject(size); }
    bool EndArray(rapidjson::SizeType size) { return depth-- > 0 && rapidjson::Document::EndArray(size); }
    // NOLINTEND(bugprone-derived-method-shadowing-base-method)

    int depth = 0;
  };

  std::string text_;  // Parsed in place: the strings point into it.
  alignas(std::max_align_t) std::array<char, 8192> first_values_;
  rapidjson::MemoryPoolAllocator<> pool_;
  Document document_;
};

// These give null where there is no such thing, so that they can be chained.
const JsonValue& member(const JsonValue& object, const char* name);
const JsonValue& element(const JsonValue& array, size_t index);

// Empty unless it is a string.
std::string_view text_of(const JsonValue& value);
// With no white space, so that equal values give equal text.
std::string compact(const JsonValue& value);
std::string json_string(std::string_view text);

}  // namespace tunerd::logs
