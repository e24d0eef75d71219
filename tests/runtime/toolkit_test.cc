// Where NVRTC and cuBLASLt are looked for. tests/tools/wheels_test.py loads them from such places.
#include "codegen/cuda/toolkit.h"

#include <cstdlib>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "codegen/python_packages.h"
#include "tests/runtime/scratch_folder.h"

namespace plait::runtime {
namespace {

using testing::ElementsAre, testing::IsEmpty;

// Each test runs in its scratch folder, with none of the variables that lead to a library.
class ToolkitSearch : public ScratchFolder {
 protected:
  void SetUp() override {
    ScratchFolder::SetUp();
    std::filesystem::current_path(root());
    for (const char* name : {"PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PATH", "HOME", "PYTHONNOUSERSITE",
                             "CUDA_HOME", "LD_LIBRARY_PATH"}) {
      saved_[name] = std::getenv(name) ? std::optional<std::string>(std::getenv(name)) : std::nullopt;
      unsetenv(name);
    }
  }

  void TearDown() override {
    for (const auto& [name, value] : saved_)
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    std::filesystem::current_path(start_);
    ScratchFolder::TearDown();
  }

  std::string absolute(const std::string& path) const { return root() / path; }
  void choose(const char* name, const std::string& path) const { setenv(name, absolute(path).c_str(), 1); }

  // Returns the library's path.
  std::string install(const std::string& packages,
                      const std::string& file = "cu13/lib/libnvrtc.so.13") const {
    put(packages + "/nvidia/" + file, "");
    return absolute(packages + "/nvidia/" + file);
  }

  void install_python(const std::string& folder) const {
    put(folder + "/python3", "");
    std::filesystem::permissions(absolute(folder + "/python3"), std::filesystem::perms::owner_all);
  }

  // The files of the scratch folder that would be tried. A bare name is for the loader to search.
  std::vector<std::string> found(const std::string& library = "nvrtc", int newest_major = 13) const {
    std::vector<std::string> files = codegen::toolkit_files(library, newest_major);
    std::erase_if(files, [&](const std::string& file) {
      return file.find('/') == std::string::npos || !std::filesystem::exists(file) ||
             !std::filesystem::absolute(file).string().starts_with(root().string());
    });
    return files;
  }

 private:
  std::filesystem::path start_ = std::filesystem::current_path();
  std::map<std::string, std::optional<std::string>> saved_;
};

TEST_F(ToolkitSearch, TakesTheNewestWheelThatSuitsTheDriver) {
  const std::string nvrtc12 = install("site", "cuda_nvrtc/lib/libnvrtc.so.12"), nvrtc13 = install("site");
  const std::string cublas12 = install("site", "cublas/lib/libcublasLt.so.12");
  const std::string cublas13 = install("site", "cu13/lib/libcublasLt.so.13");
  choose("PYTHONPATH", "site");
  EXPECT_THAT(found("nvrtc", 13), ElementsAre(nvrtc13, nvrtc12));
  EXPECT_THAT(found("nvrtc", 12), ElementsAre(nvrtc12));
  EXPECT_THAT(found("cublasLt", 14), ElementsAre(cublas13, cublas12));
}

TEST_F(ToolkitSearch, FollowsEachWayToChooseAPython) {
  put("toolkit/lib64/libnvrtc.so.13", "");
  install_python("system/bin");
  const std::vector<std::string> expected = {install("imported"),
                                             install("listed"),
                                             install("venv/lib/python3.12/site-packages"),
                                             install("conda/lib64/python3.11/site-packages"),
                                             install("system/local/lib/python3.11/dist-packages"),
                                             install("system/lib/python3/dist-packages"),
                                             install("home/.local/lib/python3.13/site-packages"),
                                             absolute("toolkit/lib64/libnvrtc.so.13")};
  EXPECT_THAT(found(), IsEmpty());

  choose("CUDA_HOME", "toolkit");
  codegen::add_python_packages(absolute("imported"));
  choose("PYTHONPATH", "missing:" + absolute("listed"));
  choose("VIRTUAL_ENV", "venv");
  choose("CONDA_PREFIX", "conda");
  choose("PATH", "missing/bin:" + absolute("system/bin/"));
  choose("HOME", "home");
  EXPECT_EQ(found(), expected);

  setenv("PYTHONNOUSERSITE", "1", 1);
  EXPECT_THAT(found(), testing::Not(testing::Contains(testing::HasSubstr("/.local/"))));
}

TEST_F(ToolkitSearch, PrefersAWheelToTheSystemButNotToTheLibraryPath) {
  const std::string wheel = install("site");
  choose("PYTHONPATH", "site");
  EXPECT_EQ(codegen::toolkit_files("nvrtc", 13).front(), wheel);
  put("chosen/libnvrtc.so.13", "");
  choose("LD_LIBRARY_PATH", "chosen");
  EXPECT_EQ(codegen::toolkit_files("nvrtc", 13).front(), "libnvrtc.so.13");
}

TEST_F(ToolkitSearch, TakesOnlyTheFirstPythonOfThePath) {
  install_python("first/bin");
  install_python("second/bin");
  install("second/lib/python3.12/site-packages");
  choose("PATH", "first/bin:" + absolute("second/bin"));
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(ToolkitSearch, NeverLooksInTheCurrentDirectory) {
  for (const char* packages : {".", "lib/python3.12/site-packages", ".local/lib/python3.12/site-packages"})
    install(packages);
  install_python("bin");
  install_python(".");
  codegen::add_python_packages(".");
  for (const char* value : {"", ".", ":", "./", "bin", "./bin", "/nowhere:"}) {
    for (const char* name : {"PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PATH", "HOME"})
      setenv(name, value, 1);
    EXPECT_THAT(found(), IsEmpty()) << "with '" << value << "'";
  }
}

TEST_F(ToolkitSearch, TakesTheNameOfAFolderLiterally) {
  install("a-env/lib/python3.12/site-packages");
  for (const std::string name : {"*-env", "?-env", "[a]-env", "{a,b}-env", "\\a-env"}) {
    const std::string file = install(name + "/lib/python3.12/site-packages");
    choose("VIRTUAL_ENV", name);
    EXPECT_THAT(found(), ElementsAre(file));
  }
}

}  // namespace
}  // namespace plait::runtime
