#pragma once

#include <stdexcept>
#include <string>

// Vendor headers map a function's name to its current version by macro, so the name must expand before it is quoted.
#define GPUPATH_QUOTE(name) #name
#define GPUPATH_SYMBOL(name) GPUPATH_QUOTE(name)

namespace gpupath::nvidia {

/// A vendor library, or a function in it, is not there. The message is the loader's.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A vendor library opened at run time. It stays mapped, because these libraries leave threads and exit handlers.
class Library {
 public:
  /// Throws Unavailable.
  explicit Library(const char* soname);

  /// Null if this version lacks the function.
  template <class Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(address(symbol));
  }

  /// Throws Unavailable if this version lacks the function.
  template <class Function>
  Function* require(const char* symbol) const {
    Function* function = find<Function>(symbol);
    if (function == nullptr) throw Unavailable(soname_ + " is too old: it lacks " + symbol);
    return function;
  }

 private:
  void* address(const char* symbol) const;

  std::string soname_;
  void* handle_;
};

}  // namespace gpupath::nvidia
