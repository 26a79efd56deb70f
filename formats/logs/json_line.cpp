#include "formats/logs/json_line.h"

#include <rapidjson/error/en.h>
#include <rapidjson/writer.h>

#include "base/error.h"
#include "base/text.h"

namespace tunerd::logs {
namespace {

constexpr unsigned parse_flags = rapidjson::kParseInsituFlag | rapidjson::kParseValidateEncodingFlag |
                                 rapidjson::kParseFullPrecisionFlag | rapidjson::kParseNanAndInfFlag;

const JsonValue absent;

using Writer = rapidjson::Writer<rapidjson::StringBuffer, rapidjson::UTF8<>, rapidjson::UTF8<>,
                                 rapidjson::CrtAllocator, rapidjson::kWriteNanAndInfFlag>;

std::string fault_of(const rapidjson::ParseResult& result, std::string_view text) {
  if (result.Code() == rapidjson::kParseErrorTermination)
    return concat("it is nested more than ", JsonLine::deepest, " deep");
  // What is left may be the start of null, or of a number.
  const bool ends_here = text.find_first_of(",]} ", result.Offset()) == std::string_view::npos;
  if (ends_here && text.starts_with('{') && (!text.ends_with('}') || result.Offset() == text.size()))
    return "it is cut short";
  return "it is not JSON, at byte " + std::to_string(result.Offset() + 1) + ": " +
         rapidjson::GetParseError_En(result.Code());
}

}  // namespace

JsonLine::JsonLine(std::string_view text)
    : text_(text), pool_(first_values_.data(), first_values_.size()), document_(&pool_) {
  if (text.find('\0') != std::string_view::npos) throw InputError("it is not text: it has a zero byte");
  // The check of a character's encoding reads all the bytes that its first one announces.
  text_.append(4, '\0');
  rapidjson::ParseResult result;
  auto parse = [&](rapidjson::Document& /*the same*/) {
    rapidjson::InsituStringStream stream(text_.data());
    result = rapidjson::Reader().Parse<parse_flags>(stream, document_);
    return !result.IsError();
  };
  document_.Populate(parse);
  if (result.IsError()) throw InputError(fault_of(result, text));
}

const JsonValue& member(const JsonValue& object, const char* name) {
  if (!object.IsObject()) return absent;
  const auto found = object.FindMember(name);
  return found == object.MemberEnd() ? absent : found->value;
}

const JsonValue& element(const JsonValue& array, size_t index) {
  return array.IsArray() && index < array.Size() ? array.Begin()[index] : absent;
}

std::string_view text_of(const JsonValue& value) {
  return value.IsString() ? std::string_view(value.GetString(), value.GetStringLength()) : "";
}

std::string compact(const JsonValue& value) {
  rapidjson::StringBuffer buffer;
  Writer writer(buffer);
  value.Accept(writer);
  return {buffer.GetString(), buffer.GetSize()};
}

std::string json_string(std::string_view text) {
  return compact(JsonValue(rapidjson::StringRef(text.data(), text.size())));
}

}  // namespace tunerd::logs
