package runloop

import "testing"

func TestAMessageWaitsUntilAllBeforeItHaveBeenLookedFor(t *testing.T) {
	var tickets uint64
	var taken string
	pushOrder := PushOrder[string]{Tickets: &tickets}
	look := func(found ...Ticketed[string]) string {
		pushOrder.BeforeRead()
		for _, m := range found {
			tickets = max(tickets, m.Ticket) // it was pushed during the look
		}
		if pushOrder.Add(found...); pushOrder.AnyReady() {
			pushOrder.TakeReady(func(waiting *[]Ticketed[string]) bool {
				taken, *waiting = taken+(*waiting)[0].Message, (*waiting)[1:]
				return true
			})
		}
		return taken
	}
	tickets = 2
	first := look(Ticketed[string]{"d", 4}, Ticketed[string]{"b", 2}, Ticketed[string]{"a", 1})
	if second := look(Ticketed[string]{"c", 3}); first != "ab" || second != "abcd" {
		t.Errorf("got %q, and then %q", first, second)
	}
}
