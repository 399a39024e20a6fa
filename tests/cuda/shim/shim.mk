# Builds the CUDA extension's own sources for the host. tests/cuda/emulator.py calls this with OUT,
# PYTHON_INCLUDE and, for AddressSanitizer, SANITIZE.

HERE := tests/cuda/shim
FLAGS := -std=c++17 -fPIC -fvisibility=hidden -fno-math-errno -fno-strict-aliasing -Wall -Wextra \
	-Wno-unknown-pragmas -Icsrc -I$(HERE) -isystem "$(PYTHON_INCLUDE)"
ifdef SANITIZE
FLAGS += -O1 -g1 -fsanitize=$(SANITIZE) -fno-sanitize-recover=all
else
# As nvcc does, this build fuses products into sums.
FLAGS += -O2 -ffp-contract=fast $(shell grep -qsw fma /proc/cpuinfo && echo -mfma)
endif
ifeq ($(shell uname),Darwin)
FLAGS += -D_XOPEN_SOURCE -D_DARWIN_C_SOURCE -Wno-deprecated-declarations
LINK := -undefined dynamic_lookup
endif
SOURCES := $(wildcard csrc/*/cuda/*.cu $(HERE)/*.cu $(HERE)/*.cpp) csrc/bindings/cuda.cpp
HEADERS := $(wildcard csrc/*/cuda/*h csrc/*/*.h $(HERE)/*.h) $(HERE)/shim.mk

$(OUT)/_cuda.so: $(SOURCES:%=$(OUT)/%.o)
	$(CXX) $(FLAGS) $(LINK) -shared $^ -o $@

$(OUT)/%.o: % $(HEADERS)
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) -x c++ -c $< -o $@
