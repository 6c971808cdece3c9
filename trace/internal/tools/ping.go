package tools

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reseq/reseq/trace/internal/objects"
	"github.com/reseq/reseq/trace/internal/stamp"
	"github.com/reseq/reseq/trace/internal/text"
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
		p.isAnswered = true
		p.lowest, p.highest = int64(number), int64(number)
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

func (p *pings) Notes() []string {
	if p.unseen == 0 {
		return nil
	}
	return []string{fmt.Sprintf("warning: unanswered requests before the first reply or after the last do not count as lost; by ping's summary there are %d", p.unseen)}
}

// pingLines is the cutter for ping itself.
type pingLines struct {
	pings
	input *text.Input
	times *stamp.Log
}

func newPingLines(input *text.Input, times stamp.Options) objects.Cutter {
	return &pingLines{input: input, times: stamp.NewCutter(times)}
}

func (p *pingLines) Cut(r *text.Record) (string, error) {
	if err := p.input.TakeLine(r); err != nil {
		return "", err
	}
	line := strings.TrimSpace(r.Raw)
	if parts := pingReply.FindStringSubmatch(line); parts != nil && !strings.Contains(parts[6], "BAD CHECKSUM") {
		at, words := p.times.Cut(parts[1])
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

// pingObjects is the cutter for jc --ping and --ping-s. Their time_ms is a round
// trip, which must not be mistaken for an arrival time.
type pingObjects struct {
	pings
	documents   objects.Cutter
	responses   objects.Elements
	transmitted int64 // in the run of responses
	others      int   // objects with a number that are no replies
}

// IsPingByJC reports whether the fields are those that jc makes of ping's output.
func IsPingByJC(f *objects.Fields) bool {
	return f.Has("destination_ip") && (f.Has("responses") || f.Has("icmp_seq") && f.Has("type"))
}

// PingByJC turns a cutter of jc's objects into one of the rows that Ping has.
func PingByJC(documents objects.Cutter) objects.Cutter { return &pingObjects{documents: documents} }

func (p *pingObjects) Cut(r *text.Record) (string, error) {
	object := p.responses.Take(r)
	for object == "" {
		if p.transmitted > 0 {
			p.endRun(p.transmitted)
			p.startRun()
		}
		var err error
		if object, err = p.documents.Cut(r); object == "" {
			p.transmitted = 0
			return "", err
		}
		p.transmitted = gjson.Get(object, "packets_transmitted").Int()
		if responses := gjson.Get(object, "responses"); responses.IsArray() {
			p.responses = objects.NewElements(*r, responses.Raw)
			object = p.responses.Take(r)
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

func (p *pingObjects) Notes() []string {
	notes := p.pings.Notes()
	if p.others > 0 {
		notes = append(notes, fmt.Sprintf(`ignoring %s whose type is not "reply"`, text.Counted(p.others, "response")))
	}
	return notes
}
