// Runs the part of Jinja that chat templates use, with the settings and the additions of transformers.
#pragma once

#include <map>
#include <string>

#include "examples/models/support/jinja/error.h"
#include "examples/models/support/jinja/value.h"

namespace models::jinja {

using Variables = std::map<std::string, Value>;

// Gives the text that Jinja gives, or throws an Error. A statement that is not implemented is refused
// wherever it stands; a filter or an operation only if it is reached. The source and all strings are UTF-8.
std::string render(const std::string& source, const Variables& given);

}  // namespace models::jinja
