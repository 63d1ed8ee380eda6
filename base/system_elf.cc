// Shared libraries in the ELF format, on x86-64.

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <span>
#include <vector>

#include "base/check.h"
#include "base/system.h"

namespace faux::internal {
namespace {

using Chosen = absl::FunctionRef<bool(std::string_view)>;
using Replace =
    absl::FunctionRef<const void*(std::string_view, std::string_view)>;

// A loaded ELF object.
class Library {
 public:
  explicit Library(const dl_phdr_info& info)
      : path_(info.dlpi_name), base_(info.dlpi_addr) {
    for (const Elf64_Phdr& header :
         std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      if (header.p_type == PT_DYNAMIC) dynamic_ = At<Elf64_Dyn>(header.p_vaddr);
      if (header.p_type == PT_GNU_RELRO) read_only_ = header;
    }
  }

  void Apply(Chosen chosen, Replace replace) const {
    // This waits for a library that another thread is still loading.
    void* handle = dlopen(path_.empty() ? nullptr : path_.c_str(),
                          RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) return;
    if (dynamic_ != nullptr && IsOrNeeds(chosen)) {
      Apply(replace, Relocations(DT_JMPREL, DT_PLTRELSZ));
      Apply(replace,
            Relocations(DT_RELA, DT_RELASZ).subspan(Entry(DT_RELACOUNT)));
    }
    dlclose(handle);
  }

 private:
  template <typename T>
  T* At(Elf64_Addr offset) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF addresses are integers.
    return reinterpret_cast<T*>(base_ + offset);
  }

  // Some loaders add the base to the addresses in the dynamic section. Only
  // those can be told by their size: Valgrind's bases lie below other offsets.
  template <typename T>
  T* Table(Elf64_Sxword tag) const {
    const Elf64_Addr address = Entry(tag);
    return At<T>(address < base_ ? address : address - base_);
  }

  Elf64_Xword Entry(Elf64_Sxword tag) const {
    const Elf64_Dyn* entry = dynamic_;
    while (entry->d_tag != tag && entry->d_tag != DT_NULL) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
  }

  std::span<const Elf64_Rela> Relocations(Elf64_Sxword start,
                                          Elf64_Sxword bytes) const {
    return {Table<Elf64_Rela>(start), Entry(bytes) / sizeof(Elf64_Rela)};
  }

  bool IsOrNeeds(Chosen chosen) const {
    for (const Elf64_Dyn* entry = dynamic_; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag != DT_NEEDED && entry->d_tag != DT_SONAME) continue;
      const std::string_view name = Table<char>(DT_STRTAB) + entry->d_un.d_val;
      if (chosen(name)) return true;
    }
    return false;
  }

  void Apply(Replace replace, std::span<const Elf64_Rela> relocations) const {
    const auto* symbols = Table<Elf64_Sym>(DT_SYMTAB);
    const char* names = Table<char>(DT_STRTAB);
    const std::string file = path_.substr(path_.rfind('/') + 1);
    for (const Elf64_Rela& relocation : relocations) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
      const void* function = replace(
          file, names + symbols[ELF64_R_SYM(relocation.r_info)].st_name);
      if (function != nullptr) Write(relocation.r_offset, function);
    }
  }

  void Write(Elf64_Addr offset, const void* function) const {
    const std::atomic_ref slot(*At<const void*>(offset));
    if (slot == function) return;
    const Elf64_Addr page_size = getpagesize();
    const Elf64_Addr page = offset / page_size * page_size;
    // The loader leaves a last, partly covered page writable.
    const bool locked =
        offset >= read_only_.p_vaddr &&
        page + page_size <= read_only_.p_vaddr + read_only_.p_memsz;
    FAUX_CHECK(!locked || mprotect(At<void>(page), page_size,
                                   PROT_READ | PROT_WRITE) == 0,
               "the imports of ", path_, " may not be changed");
    slot = function;
    if (locked) mprotect(At<void>(page), page_size, PROT_READ);
  }

  std::string path_;
  Elf64_Addr base_;
  const Elf64_Dyn* dynamic_ = nullptr;
  Elf64_Phdr read_only_ = {};
};

}  // namespace

void OpenLibraryIfPresent(const char* name) {
  dlopen(name, RTLD_LAZY | RTLD_GLOBAL);
}

void OpenLibrary(const std::string& path) {
  FAUX_CHECK_VALUE(dlopen(path.c_str(), RTLD_NOW) != nullptr,
                   "cannot load a library: ", dlerror());
}

void* FunctionOf(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_LAZY);
  return handle != nullptr ? dlsym(handle, name) : nullptr;
}

std::string_view SymbolOf(const void* function) {
  Dl_info symbol = {};
  dladdr(function, &symbol);
  return symbol.dli_sname != nullptr ? symbol.dli_sname : "";
}

uint64_t LibraryCount() {
  uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* count) {
        *static_cast<uint64_t*>(count) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

void ReplaceImports(Chosen chosen, Replace replace) {
  std::vector<Library> libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* all) {
        static_cast<std::vector<Library>*>(all)->emplace_back(*info);
        return 0;
      },
      &libraries);
  for (const Library& library : libraries) library.Apply(chosen, replace);
}

}  // namespace faux::internal
