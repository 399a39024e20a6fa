# Builds the kernels without Python, with stress.cpp and fuzz.cpp, and runs both on PROBLEMS.
# `make sanitize` calls this with SANITIZERS, and `make test-arm` with CXX and an EMULATOR.

OUT := build/kernels/$(or $(SANITIZERS),$(notdir $(CXX)))
FLAGS := -std=c++17 -pthread -fno-math-errno -ffp-contract=fast -Icsrc \
	$(if $(SANITIZERS),-O1 -g1 -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all,-O2 -Wall -Wextra -Werror -Wno-psabi)
LEVELS := PORTABLE $(if $(filter x86_64%,$(shell $(CXX) -dumpmachine)),AVX2 AVX512,NEON)
SOURCES := $(filter-out csrc/bindings/%,$(wildcard csrc/*/*.cpp))
HEADERS := $(wildcard csrc/*/*.h)
PLAIN := $(filter-out %.simd.cpp,$(SOURCES))
SIMD := $(filter %.simd.cpp,$(SOURCES))
OBJECTS := $(PLAIN:%=$(OUT)/%.o) $(foreach level,$(LEVELS),$(SIMD:%=$(OUT)/%.$(level).o))

.PHONY: run run-stress run-fuzz
.SECONDARY:
run: run-stress run-fuzz

run-stress: $(OUT)/stress
	$(EMULATOR) "$<" $(PROBLEMS)

run-fuzz: $(OUT)/fuzz
	$(EMULATOR) "$<" $$(($(PROBLEMS) / 40))

$(OUT)/stress $(OUT)/fuzz: $(OUT)/%: $(OUT)/tests/native/%.cpp.o $(OBJECTS)
	@$(CXX) $(FLAGS) $^ -o $@

$(OUT)/%.cpp.o: %.cpp $(HEADERS)
	@mkdir -p $(@D)
	@$(CXX) $(FLAGS) -c $< -o $@

define per_level
$$(OUT)/%.cpp.$(1).o: %.cpp $$(HEADERS)
	@mkdir -p $$(@D)
	@$$(CXX) $$(FLAGS) -DTM_LEVEL=TM_LEVEL_$(1) -c $$< -o $$@
endef
$(foreach level,$(LEVELS),$(eval $(call per_level,$(level))))
