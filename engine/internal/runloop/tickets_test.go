package runloop

import "testing"

func TestAMessageWaitsUntilAllBeforeItHaveBeenLookedFor(t *testing.T) {
	var tickets uint64
	var taken string
	inTurn := InTurn[string]{Tickets: &tickets}
	look := func(found ...Ticketed[string]) string {
		inTurn.BeforeLook()
		for _, m := range found {
			tickets = max(tickets, m.Ticket) // it was pushed during the look
		}
		if inTurn.Add(found...); inTurn.AnyRipe() {
			inTurn.TakeRipe(func(waiting *[]Ticketed[string]) bool {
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
