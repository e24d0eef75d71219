#include "codegen/build_id.h"

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

#include <absl/strings/escaping.h>

namespace plait::codegen {
namespace {

using Segment = ElfW(Phdr);
using Note = ElfW(Nhdr);

absl::string_view find_id(absl::string_view notes, size_t alignment) {
  const auto pad = [&](size_t size) { return (size + alignment - 1) / alignment * alignment; };
  const absl::string_view gnu(ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU));
  while (notes.size() >= sizeof(Note)) {
    Note note;
    std::memcpy(&note, notes.data(), sizeof(Note));
    const size_t content = pad(sizeof(Note) + note.n_namesz);
    if (content + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof(Note), note.n_namesz) == gnu) {
      return notes.substr(content, note.n_descsz);
    }
    notes.remove_prefix(std::min(notes.size(), pad(content + note.n_descsz)));
  }
  return {};
}

struct Search {
  uintptr_t address;
  absl::string_view id;
};

int search_object(dl_phdr_info* object, size_t /*size*/, void* state) {
  Search& search = *static_cast<Search*>(state);
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto holds_address = [&](const Segment& segment) {
    return segment.p_type == PT_LOAD &&
           search.address - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_address)) return 0;
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE || !search.id.empty()) continue;
    const auto* notes = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
    search.id = find_id({notes, segment.p_memsz}, segment.p_align == 8 ? 8 : 4);
  }
  return 1;
}

}  // namespace

std::string build_id(const void* address) {
  Search search{reinterpret_cast<uintptr_t>(address), {}};
  dl_iterate_phdr(search_object, &search);
  return absl::BytesToHexString(search.id);
}

}  // namespace plait::codegen
