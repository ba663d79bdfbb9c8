# The encoder of pprof's messages is generated, and the files of the HTML page are embedded.
NANOPB ?= nanopb_generator.py

GENERATED += $(BUILD)/src/output/pprof.pb.h
LIB_OBJECTS += $(BUILD)/src/output/pprof.pb.o

$(BUILD)/src/output/%.pb.c $(BUILD)/src/output/%.pb.h: src/output/%.proto
	@mkdir -p $(@D)
	$(SHOW)$(NANOPB) --quiet --no-timestamp -I $(<D) -D $(@D) $(<F)

$(BUILD)/src/output/pprof.pb.o: $(BUILD)/src/output/pprof.pb.c
	$(SHOW)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c $< -o $@

$(BUILD)/src/output/html.o: $(wildcard src/output/html_page.*)
