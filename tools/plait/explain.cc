// plait explain and plait view: what the compiler does with a graph, as text and as a page.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "frontend/function/state.h"
#include "tools/plait/files.h"

namespace plait::command {
namespace {

Function read_function(const Arguments& arguments) {
  arguments.expect_operands_up_to(1);
  return detail::FunctionAccess::make(read_program(arguments, Attribution::to_graph_file));
}

void explain(const Arguments& arguments) { std::cout << read_function(arguments).explain(Caller()); }

std::string page_for(const std::filesystem::path& graph) {
  if (graph == "-") return "-";
  return graph.extension() == ".html" ? graph.string() + ".html"
                                      : std::filesystem::path(graph).replace_extension(".html").string();
}

// The user did not name this path, so only a page of an earlier run may be lost there.
void require_page_or_nothing(const std::string& path) {
  if (path == "-" || !std::filesystem::is_regular_file(path)) return;
  std::string start(1024, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (start.find("<title>plait inspector</title>") == std::string::npos)
    throw std::runtime_error(path + " is not a page that plait wrote, so it is kept: name the page with -o");
}

void view(const Arguments& arguments) {
  const std::string page = read_function(arguments).dump(Stage::html, arguments.value("--target"), Caller());
  const std::string path = arguments.value("--output", page_for(arguments.operands().front()));
  if (!arguments.has("--output")) require_page_or_nothing(path);
  write_text(path, page);
  if (path != "-") std::cout << path << "\n";
}

}  // namespace

Command explain_command() {
  return {"explain",
          "FILE",
          "Say what each kernel does, and why it ends where it does",
          "It cites the graph's source lines or, if it has none, the lines of FILE.",
          {size_option()},
          explain};
}

Command view_command() {
  return {"view",
          "FILE",
          "Write a page that links the graph, its source and its kernels",
          "The page works offline. Its path is printed. It quotes the C++ files that the graph names,\n"
          "if they are inside the current folder.",
          {{"--target", "NAME", "a CPU such as x86-64-v3, or a GPU such as sm_90"},
           size_option(),
           {"--output", "PAGE", "by default FILE with the extension .html; - prints it", false, "-o"}},
          view};
}

}  // namespace plait::command
