package trace

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

var (
	// The words differ with the language. Errors and "no answer yet" have a number too, but start with no size.
	pingReply   = regexp.MustCompile(`^(.*? )??(\d+) \pL+ \pL+ (?:\S+ \((\S+)\)|(\S+)) ?[:,] (?:icmp_[sr]eq|seq)=(\d+)(.*)`)
	pingTitle   = regexp.MustCompile(`(?:^| )PING(?: \S+ ?\(|6\().* \pL+`)
	pingSummary = regexp.MustCompile(`(\d+) packets transmitted`)
)

func isPingLine(line string) bool {
	return strings.HasPrefix(line, "PING") && pingTitle.MatchString(line) || strings.Contains(line, "eq=") && pingReply.MatchString(line)
}

// pings makes rows of the replies to one run of ping or several.
type pings struct {
	run        int
	responders map[string]responder

	// Of the numbers in this run, unwrapped.
	isAnswered      bool
	lowest, highest int64

	unseen int64 // requests before a run's first reply, or after its last
}

type responder struct {
	run, epoch int
	sequence   uint64
}

func (p *pings) startRun() { p.run, p.isAnswered = p.run+1, false }

func (p *pings) endRun(transmitted int64) {
	if p.isAnswered {
		transmitted -= p.highest - p.lowest + 1
	}
	p.unseen += max(transmitted, 0)
}

// reply returns a row. Its key is who answered, as several do to a broadcast.
func (p *pings) reply(timestamp, bytes, from, sequence string) string {
	number, _ := strconv.ParseUint(sequence, 10, 64) // a bad one is refused as a cell
	if !p.isAnswered {
		p.isAnswered, p.lowest, p.highest = true, int64(number), int64(number)
	}
	unwrapped := p.highest + int64(int16(int64(number)-p.highest))
	p.lowest, p.highest = min(p.lowest, unwrapped), max(p.highest, unwrapped)
	if p.responders == nil {
		p.responders = map[string]responder{}
	}
	// Pings of several hosts may share a file, so a title alone is no restart.
	r, known := p.responders[from]
	if known && r.run != p.run && number <= r.sequence {
		r.epoch++
	}
	p.responders[strings.Clone(from)] = responder{p.run, r.epoch, number}
	return objectOf("timestamp", timestamp, "icmp_seq", sequence, "bytes", bytes, "key", from, "run", strconv.Itoa(r.epoch))
}

func (p *pings) settle(o Options) Options {
	if o.Time == "" && o.By != ByTime {
		o.Position, o.Epoch = cmp.Or(o.Position, "icmp_seq"), cmp.Or(o.Epoch, "run")
	}
	return o
}

func (p *pings) finish(t *Trace) {
	t.Wrap = 16
	if p.unseen > 0 {
		t.notef("warning: unanswered requests before the first reply or after the last do not count as lost; by ping's summary there are %d", p.unseen)
	}
}

// pingLines is the dialect of ping itself.
type pingLines struct {
	pings
	input  *text
	stamps stamps
}

func newPingLines(input *text) dialect {
	return &pingLines{input: input, stamps: stampsBefore(time.Now())}
}

func (p *pingLines) cut(r *record) (string, error) {
	if err := p.input.takeLine(r); err != nil {
		return "", err
	}
	line := strings.TrimSpace(strings.TrimPrefix(r.raw, "\ufeff"))
	if parts := pingReply.FindStringSubmatch(line); parts != nil && !strings.Contains(parts[6], "BAD CHECKSUM") {
		at, words := p.stamps.cutTime(parts[1])
		if words != "" {
			at = parts[1] // to be refused as a cell, if the time is needed
		}
		return p.reply(at, parts[2], parts[3]+parts[4], parts[5]), nil
	}
	if parts := pingSummary.FindStringSubmatch(line); parts != nil {
		transmitted, _ := strconv.ParseInt(parts[1], 10, 32) // it is only for a note
		p.endRun(transmitted)
	} else if pingTitle.MatchString(line) {
		p.startRun()
	}
	return "", nil
}

// pingObjects is the dialect of jc --ping and --ping-s. Their time_ms is a round
// trip, which must not be mistaken for an arrival time.
type pingObjects struct {
	pings
	objects     cutter
	responses   elements
	transmitted int64 // in the run of responses
	others      int   // objects with a number that are no replies
}

func isPingByJC(f fields) bool {
	return f.known["destination_ip"] && (f.known["responses"] || f.known["icmp_seq"] && f.known["type"])
}

func (p *pingObjects) cut(r *record) (string, error) {
	object := p.responses.take(r)
	for object == "" {
		if p.transmitted > 0 {
			p.endRun(p.transmitted)
			p.startRun()
		}
		var err error
		if object, err = p.objects.cut(r); object == "" {
			p.transmitted = 0
			return "", err
		}
		p.transmitted = gjson.Get(object, "packets_transmitted").Int()
		if responses := gjson.Get(object, "responses"); responses.IsArray() {
			p.responses = newElements(*r, responses)
			object = p.responses.take(r)
		}
	}
	get := func(name string) string { return gjson.Get(object, name).String() }
	if get("type") != "reply" {
		if get("icmp_seq") != "" {
			p.others++
		}
		return "", nil
	}
	return p.reply(get("timestamp"), cmp.Or(get("bytes"), get("response_bytes")), get("response_ip"), get("icmp_seq")), nil
}

func (p *pingObjects) finish(t *Trace) {
	p.pings.finish(t)
	if p.others > 0 {
		t.notef(`ignoring %s whose type is not "reply"`, counted(p.others, "response"))
	}
}
