# Builds stress.cpp and the transport engine, without Python, under one set of sanitizers, and runs
# it. `make sanitize` calls this with SANITIZERS and PROBLEMS.

OUT := build/sanitize/$(SANITIZERS)
FLAGS := -std=c++17 -O1 -g1 -pthread -fno-math-errno -ffp-contract=fast -Icsrc \
	-fsanitize=$(SANITIZERS) -fno-sanitize-recover=all
LEVELS := PORTABLE $(if $(filter x86_64%,$(shell $(CXX) -dumpmachine)),AVX2 AVX512,NEON)
SOURCES := $(wildcard csrc/common/*.cpp csrc/transport/*.cpp) tests/native/stress.cpp
HEADERS := $(wildcard csrc/common/*.h csrc/transport/*.h)
PLAIN := $(filter-out %.simd.cpp,$(SOURCES))
SIMD := $(filter %.simd.cpp,$(SOURCES))
OBJECTS := $(PLAIN:%=$(OUT)/%.o) $(foreach level,$(LEVELS),$(SIMD:%=$(OUT)/%.$(level).o))

.PHONY: run
run: $(OUT)/stress
	"$<" $(PROBLEMS)

$(OUT)/stress: $(OBJECTS)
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
