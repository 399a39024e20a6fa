# The two runs of `make test-emulated`, which go side by side.

PYTEST := $(PYTHON) -m pytest -p tests.cuda.plugin -q -m "not full" -p no:cacheprovider $(PYTEST_ARGS)
# Python itself is not instrumented, so the runtime is loaded first; it needs C++'s to be there too.
ifeq ($(shell uname),Darwin)
PRELOAD := DYLD_INSERT_LIBRARIES="$(shell $(CXX) -print-file-name=libclang_rt.asan_osx_dynamic.dylib)"
else
PRELOAD := LD_PRELOAD="$(shell $(CXX) -print-file-name=libasan.so) $(shell $(CXX) -print-file-name=libstdc++.so)"
endif
export OMP_NUM_THREADS := 1

.PHONY: all orders sanitized
all: orders sanitized

orders:
	$(PYTEST) --thread-orders=forward,backward

# The metrics' tests add much time in Python, and no kind of launch.
sanitized:
	$(PRELOAD) ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:malloc_context_size=0 \
		$(PYTEST) --capture=sys --thread-orders=shuffled --sanitize=address,undefined,float-cast-overflow \
		-k "not every_metric and not other_encoders and not benchmarks"
