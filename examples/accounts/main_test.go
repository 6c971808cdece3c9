package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reseq/reseq/engine/consumer"
)

type client struct{ *httptest.Server }

func start(t *testing.T, config consumer.SequencerConfig) client {
	handler, err := newBank(config)
	if err != nil {
		t.Fatal(err)
	}
	return listen(t, handler)
}

func listen(t *testing.T, handler http.Handler) client {
	c := client{httptest.NewServer(handler)}
	t.Cleanup(c.Close)
	return c
}

func (c client) post(ctx context.Context, path string) (status int, r receipt, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+"/accounts/"+path, nil)
	if err != nil {
		return 0, r, err
	}
	response, err := c.Client().Do(request)
	if err != nil {
		return 0, r, err
	}
	if response.StatusCode == http.StatusOK {
		err = json.NewDecoder(response.Body).Decode(&r)
	}
	return response.StatusCode, r, errors.Join(err, response.Body.Close())
}

// settle sends again while it is told to.
func (c client) settle(t *testing.T, path string) (int, receipt) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		status, r, err := c.post(ctx, path)
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
		if status != http.StatusLocked && status != http.StatusTooManyRequests {
			return status, r
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func TestShuffledRepeatedAndAbandonedRequests(t *testing.T) {
	const accounts = 20
	script := []struct {
		command string
		want    receipt
	}{
		{"deposit/100", receipt{100, false}}, {"withdraw/70", receipt{30, false}}, {"withdraw/40", receipt{30, true}},
		{"deposit/15", receipt{45, false}}, {"withdraw/44", receipt{1, false}},
	}
	c := start(t, consumer.SequencerConfig{})
	var clients sync.WaitGroup
	for account := range accounts { // none of these can run, and none may run later
		clients.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			if status, _, err := c.post(ctx, fmt.Sprintf("%d/1/withdraw/99", account)); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("a withdrawal before its deposit got status %d, error %v", status, err)
			}
		})
	}
	clients.Wait()
	c.Close() // returns once the server has seen them leave
	c = listen(t, c.Config.Handler)

	var receipts atomic.Int64
	for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(2 * accounts * len(script)) {
		account, position := n%accounts, n/accounts%len(script)
		clients.Go(func() {
			path := fmt.Sprintf("%d/%d/%s", account, position, script[position].command)
			if status, got := c.settle(t, path); status == http.StatusOK && got == script[position].want {
				receipts.Add(1)
			} else if status != http.StatusConflict {
				t.Errorf("%s: got status %d and %+v, want %+v", path, status, got, script[position].want)
			}
		})
	}
	if clients.Wait(); int(receipts.Load()) != accounts*len(script) {
		t.Errorf("%d commands ran, want %d", receipts.Load(), accounts*len(script))
	}
}

func TestAnswers(t *testing.T) {
	c := start(t, consumer.SequencerConfig{MaxWait: 200 * time.Millisecond, First: 1})
	for _, step := range []struct {
		path   string
		status int
		want   receipt
	}{
		{"a/2/withdraw/1", http.StatusServiceUnavailable, receipt{}},
		{"a/0/deposit/1", http.StatusGone, receipt{}},
		{"a/-1/deposit/1", http.StatusBadRequest, receipt{}},
		{"a/1/withdraw/-5", http.StatusBadRequest, receipt{}},
		{"a/1/deposit/1.5", http.StatusBadRequest, receipt{}},
		{strings.Repeat("a", 65) + "/1/deposit/1", http.StatusBadRequest, receipt{}},
		{"a/1/deposit/1", http.StatusOK, receipt{1, false}},
		{"a/2/deposit/9223372036854775807", http.StatusOK, receipt{1, true}},
	} {
		if status, got := c.settle(t, step.path); status != step.status || got != step.want {
			t.Errorf("%s: got status %d and %+v, want %d and %+v", step.path, status, got, step.status, step.want)
		}
	}
}
