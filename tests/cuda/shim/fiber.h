// A thread of execution with a stack of its own, which runs only when it is switched to.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__x86_64__) && defined(__linux__)

// swapcontext makes a system call, which is many times slower than this.
extern "C" void shim_switch(void** save, void* resume);
asm(R"(
  .pushsection .text
  .hidden shim_switch
  .globl shim_switch
shim_switch:
  .irp register, rbp, rbx, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  ret
  .popsection
)");

class Fiber {
 public:
  // `entry` must never return.
  void start(void (*entry)(), char* stack, size_t bytes) {
    void** const top = reinterpret_cast<void**>(stack + bytes);
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(entry);
    pointer_ = top - 8;
  }

  [[gnu::always_inline]] void switch_to(Fiber& next) { shim_switch(&pointer_, next.pointer_); }

 private:
  void* pointer_;
};

#else

#include <ucontext.h>

class Fiber {
 public:
  void start(void (*entry)(), char* stack, size_t bytes) {
    getcontext(&context_);
    context_.uc_stack.ss_sp = stack;
    context_.uc_stack.ss_size = bytes;
    makecontext(&context_, entry, 0);
  }

  void switch_to(Fiber& next) { swapcontext(&context_, &next.context_); }

 private:
  ucontext_t context_;
};

#endif
