package main

import "testing"

func TestTheSuiteIsMillionsOfMessagesAndStillOverflowsStall(t *testing.T) {
	sources, err := new(compareCommand).openSources()
	if err != nil || len(sources) != 11 {
		t.Fatalf("%d sources: %v", len(sources), err)
	}
	total := 0
	for _, source := range sources {
		messages := 0
		for range source.Messages {
			messages++
		}
		if messages < 2*source.Config.Capacity {
			t.Errorf("%s: %d messages cannot fill a capacity of %d twice", source.Name, messages, source.Config.Capacity)
		}
		total += messages
	}
	if total < 7_000_000 || total > 8_000_000 {
		t.Errorf("a round has %d messages", total)
	}
}
