package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

type order struct {
	ID       int
	Flow     string
	Customer string
	Item     string
	Quantity int
	Price    int
}

const (
	byCoordinator = "coordinator"
	byEvents      = "events"
)

// event is the payload of every message that is not a saga's.
type event struct {
	Kind    string
	Order   order
	Balance int `json:",omitempty"` // in a statement
}

const (
	stockCommands   = "stock-commands"
	paymentCommands = "payment-commands"
	checkoutReplies = "checkout-replies"
	orderEvents     = "order-events"
	stockEvents     = "stock-events"
	paymentEvents   = "payment-events"
	statements      = "statements"
)

var allTopics = []string{stockCommands, paymentCommands, checkoutReplies, orderEvents, stockEvents, paymentEvents, statements}

func (s settings) topic(name string) string { return s.run + "-" + name }

func (s settings) shortTopic(topic string) string { return strings.TrimPrefix(topic, s.run+"-") }

// load returns how many orders are placed, and how many of them may be open at once.
func (s settings) load() (total, atOnce int) {
	if s.crashTest {
		return 600, 20
	}
	return 8, 1
}

var items = []string{"lamp", "desk", "chair"}

// opening returns what there is at first. The lamps run out, and so does the first customer's money.
func (s settings) opening() (stock, money map[string]int) {
	n, _ := s.load()
	return map[string]int{"lamp": n / 4, "desk": 3 * n, "chair": 3 * n},
		map[string]int{"customer-1": 2 * n, "customer-2": 30 * n, "customer-3": 30 * n}
}

func (s settings) order(id int) order {
	random := rand.New(rand.NewPCG(s.seed, uint64(id)))
	quantity := 1 + random.IntN(3)
	return order{
		ID: id, Flow: []string{byEvents, byCoordinator}[id%2], Customer: fmt.Sprint("customer-", 1+random.IntN(3)),
		Item: items[random.IntN(len(items))], Quantity: quantity, Price: 10 * quantity,
	}
}
