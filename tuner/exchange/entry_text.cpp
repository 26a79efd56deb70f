#include "tuner/exchange/entry_text.h"

#include <absl/strings/escaping.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace tunerd {
namespace {

using namespace std::string_view_literals;

// Rises only if a key changes its meaning. New keys and kinds are refused by name.
constexpr int dump_version = 1;

// The columns that --json calls otherwise.
constexpr std::array renamed{std::pair{"device_kind"sv, "target"sv}, std::pair{"number"sv, "index"sv}};
constexpr std::array truths{"bad_input"sv, "confirmed"sv, "current"sv, "deterministic"sv, "direct"sv,
                            "proved"sv,    "retired"sv,   "settled"sv, "throttled"sv,     "unchecked"sv};
constexpr std::array binaries{"artifact"sv, "cause"sv, "spec"sv};
constexpr std::array csv_columns{
    "source"sv,        "task"sv,    "shape"sv,    "layout"sv,       "dtype"sv,    "epilogue"sv,
    "deterministic"sv, "direct"sv,  "threads"sv,  "pattern_hash"sv, "cache"sv,    "device_kind"sv,
    "architecture"sv,  "device"sv,  "provider"sv, "job"sv,          "number"sv,   "config"sv,
    "status"sv,        "time_ms"sv, "message"sv,  "measured_at"sv,  "log_task"sv, "file"sv};

bool is_among(std::string_view name, const auto& names) {
  return std::ranges::find(names, name) != names.end();
}

std::string_view key_of(std::string_view column) {
  const auto found = std::ranges::find(renamed, column, &decltype(renamed)::value_type::first);
  return found == renamed.end() ? column : found->second;
}

std::string_view column_of(std::string_view key) {
  const auto found = std::ranges::find(renamed, key, &decltype(renamed)::value_type::second);
  return found == renamed.end() ? key : found->first;
}

using Writer = rapidjson::Writer<rapidjson::StringBuffer>;

void write_text(Writer& writer, std::string_view name, const std::string& text) {
  if (name == "config") {
    writer.RawValue(text.data(), text.size(), rapidjson::kObjectType);
  } else if (name.ends_with("samples_ms")) {
    // An import stores them in this spelling, so its dump is the same.
    logs::JsonLine(text).root().Accept(writer);
  } else if (is_among(name, binaries)) {
    const std::string encoded = absl::Base64Escape(text);
    writer.String(encoded.data(), encoded.size());
  } else {
    writer.String(text.data(), text.size());
  }
}

void write_value(Writer& writer, std::string_view name, const db::Cell& value) {
  const auto* real = std::get_if<double>(&value);
  if (const auto* text = std::get_if<std::string>(&value)) {
    write_text(writer, name, *text);
  } else if (const auto* whole = std::get_if<int64_t>(&value)) {
    is_among(name, truths) ? writer.Bool(*whole != 0) : writer.Int64(*whole);
  } else if (real != nullptr && std::isfinite(*real) && *real >= 0) {
    writer.Double(*real);
  } else {
    // A negative error stands for "not recorded".
    writer.Null();
  }
}

db::Cell cell_of(std::string_view name, const logs::JsonValue& value) {
  if (name == "config" || name.ends_with("samples_ms")) return logs::compact(value);
  if (value.IsNull()) return {};
  if (value.IsBool()) return int64_t{value.IsTrue()};
  if (is_among(name, truths) && value != 0 && value != 1)
    throw InputError(concat("its ", name, " is neither true nor false"));
  if (value.IsInt64()) return value.GetInt64();
  if (value.IsNumber() && std::isfinite(value.GetDouble())) return value.GetDouble();
  if (!value.IsString())
    throw InputError(concat("its ", key_of(name), " is neither text nor a finite number"));
  if (!is_among(name, binaries)) return std::string(logs::text_of(value));
  std::string bytes;
  if (!absl::Base64Unescape(logs::text_of(value), &bytes))
    throw InputError(concat("its ", name, " is not Base64"));
  return bytes;
}

std::string csv_text(std::string text) {
  // A spreadsheet would run it as a formula.
  const size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && "=+-@\t\r\n"sv.find(text[first]) != std::string_view::npos)
    text.insert(0, "'");
  if (text.find_first_of("\",;\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string csv_cell(const db::Cell& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return csv_text(*text);
  if (const auto* whole = std::get_if<int64_t>(&value)) return std::to_string(*whole);
  if (const auto* real = std::get_if<double>(&value)) return logs::compact(logs::JsonValue(*real));
  return {};
}

}  // namespace

std::string json_line_of(const db::Entry& entry) {
  rapidjson::StringBuffer buffer;
  Writer writer(buffer);
  writer.StartObject();
  writer.Key("tunerd");
  writer.Int(dump_version);
  writer.Key("kind");
  writer.String(entry.kind.c_str());
  for (const auto& [name, value] : entry.fields) {
    const std::string_view key = key_of(name);
    writer.Key(key.data(), key.size());
    write_value(writer, name, value);
  }
  writer.EndObject();
  buffer.Put('\n');
  return {buffer.GetString(), buffer.GetSize()};
}

std::string csv_header() {
  std::string header = "kind";
  for (const std::string_view column : csv_columns) (header += ',') += key_of(column);
  return header + '\n';
}

std::string csv_line_of(const db::Entry& entry) {
  std::string line = entry.kind;
  for (const std::string_view column : csv_columns) (line += ',') += csv_cell(entry[column]);
  return line + '\n';
}

void check_dump_version(const logs::JsonValue& line) {
  const logs::JsonValue& version = logs::member(line, "tunerd");
  if (!version.IsInt() || version.GetInt() != dump_version) {
    throw InputError(concat("it is from a dump of version ", logs::compact(version),
                            ", and this tunerd reads ", dump_version));
  }
}

db::Entry entry_from_json(const logs::JsonValue& line) {
  db::Entry entry{std::string(logs::text_of(logs::member(line, "kind")))};
  for (const auto& field : line.GetObject()) {
    const std::string_view name = column_of(logs::text_of(field.name));
    if (name != "tunerd" && name != "kind") entry.fields.emplace_back(name, cell_of(name, field.value));
  }
  return entry;
}

}  // namespace tunerd
