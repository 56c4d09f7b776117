# Cross-compiles the tiles' core for arm64 and checks the golden tiles under qemu. `make test-arm64` runs this.
TOOLS := build/env-arm64
OUT := build/arm64
TARGET := aarch64-conda-linux-gnu

SOURCES := $(addprefix src/aggregate/,exact.cpp hyperloglog.cpp operation.cpp power_sums.cpp sealed_tile.cpp tile.cpp) \
	src/value/column.cpp tests/unit/golden_tiles.cpp tests/portable/check_golden_tiles.cpp
OBJECTS := $(SOURCES:%.cpp=$(OUT)/%.o)

# The arithmetic is compiled as in CMakeLists.txt. The libraries give only their headers: the linker drops the
# functions that call Arrow or TBB, since nothing here reaches them.
CXX := $(TOOLS)/bin/$(TARGET)-g++
FLAGS := -std=gnu++23 -O3 -DNDEBUG -ffp-contract=off -fno-math-errno -fno-trapping-math -Wno-psabi \
	-Isrc -idirafter build/env/include -DFMT_HEADER_ONLY -ffunction-sections -fdata-sections \
	-DTILESAW_GOLDEN_TILES='"tests/golden/tiles.txt"'

.PHONY: check
check: $(OUT)/check_golden_tiles
	$(TOOLS)/bin/qemu-execve-aarch64 -L $(TOOLS)/$(TARGET)/sysroot $<

$(OUT)/check_golden_tiles: $(OBJECTS)
	$(CXX) -Wl,--gc-sections -static-libstdc++ -static-libgcc $^ -o $@

$(OUT)/%.o: %.cpp tests/portable/arm64.mk $(TOOLS)/.installed build/env/.installed
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) -MMD -MP -c $< -o $@

-include $(OBJECTS:.o=.d)
