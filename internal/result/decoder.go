package result

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"speceval/prompts"
	"speceval/specdecode"
)

// decoder reads the long lists of a file an item at a time, so that the file's text is never all in memory.
type decoder struct {
	json   *json.Decoder
	broken error // ends the reading
	misfit error // the first value of the wrong type. Reading goes on, since a later schema_version may explain it
}

// newDecoder refuses a value of more than most bytes.
func newDecoder(r io.Reader, most int64) *decoder {
	d := &decoder{}
	var size int64
	d.json = json.NewDecoder(readerFunc(func(p []byte) (int, error) {
		room := most - (size - d.json.InputOffset())
		if room <= 0 {
			return 0, fmt.Errorf("one of its values is larger than the limit of %d MiB", most>>20)
		}
		// A json.Decoder scans pending white space again after each read, so short reads would take quadratic time.
		n, err := io.ReadFull(r, p[:min(int64(len(p)), room)])
		size += int64(n)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = nil
		}
		return n, err
	}))
	return d
}

func (d *decoder) file(f *File) {
	keys := object(d, f, map[string]func(){
		"per_request": func() { list(d, &f.Records, d.record) },
		"levels":      func() { list(d, &f.Levels, d.level) },
		"prompts":     func() { list(d, &f.Prompts, func(p *prompts.Prompt) { d.note(d.json.Decode(p)) }) },
	})
	f.reordered = !inWrittenOrder(keys)
}

func (d *decoder) level(l *specdecode.Level) {
	object(d, l, map[string]func(){"per_request": func() { list(d, &l.Records, d.record) }})
}

func (d *decoder) record(r *specdecode.Record) {
	d.note(d.json.Decode(r))
	// These are most of a run's memory, and decoding leaves them with room to spare.
	for _, trace := range []*[]int{&r.StepTokens, &r.StepBytes, &r.TokenBytes} {
		*trace = slices.Clone(*trace)
	}
}

func (d *decoder) entry() (e entry) {
	object(d, &e, map[string]func(){
		"journal": func() { e.Header = &File{}; d.file(e.Header) },
		"level":   func() { e.Level = &specdecode.Level{}; d.level(e.Level) },
		"record":  func() { e.Record = &specdecode.Record{}; d.record(e.Record) },
	})
	return e
}

// end gives the outcome, once all that should be there has been read.
func (d *decoder) end() error {
	if d.broken == nil {
		if _, err := d.json.Token(); !errors.Is(err, io.EOF) {
			d.broken = cmp.Or(err, errors.New("more follows the end of its JSON"))
		}
	}
	return cmp.Or(d.broken, d.misfit)
}

// object decodes an object's members into a struct, except those that have a reader of their own, and gives its keys.
func object[T any](d *decoder, into *T, readers map[string]func()) (keys []string) {
	if !d.enter('{') {
		return nil
	}
	for d.more() {
		key, _ := d.token().(string)
		keys = append(keys, key)
		if read := readers[key]; read != nil {
			read()
			continue
		}
		var value json.RawMessage
		if d.note(d.json.Decode(&value)); d.broken == nil {
			name, _ := json.Marshal(key) // text cannot fail to encode
			d.note(json.Unmarshal(fmt.Appendf(nil, "{%s:%s}", name, value), into))
		}
	}
	d.token()
	return keys
}

func list[T any](d *decoder, into *[]T, read func(*T)) {
	if !d.enter('[') {
		return
	}
	// Items are gathered by pointer, as a growing slice of them would leave several copies behind.
	var items []*T
	for d.more() {
		item := new(T)
		if read(item); d.misfit == nil {
			items = append(items, item)
		}
	}
	d.token()
	*into = make([]T, len(items))
	for i, item := range items {
		(*into)[i] = *item
	}
}

// enter reads the bracket that opens an object or an array. It passes over any other value.
func (d *decoder) enter(bracket json.Delim) bool {
	outermost := d.json.InputOffset() == 0
	token := d.token()
	if token == bracket || token == nil {
		return token != nil
	}
	d.misfit = cmp.Or(d.misfit, fmt.Errorf("%q was expected before byte %d", bracket, d.json.InputOffset()+1))
	if outermost {
		d.broken = errors.New("it is not a JSON object")
	}
	if _, nested := token.(json.Delim); nested {
		for d.more() {
			if token == json.Delim('{') {
				d.token()
			}
			d.note(d.json.Decode(new(json.RawMessage)))
		}
		d.token()
	}
	return false
}

func (d *decoder) more() bool { return d.broken == nil && d.json.More() }

func (d *decoder) token() json.Token {
	if d.broken != nil {
		return nil
	}
	token, err := d.json.Token()
	d.note(err)
	return token
}

func (d *decoder) note(err error) {
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		d.misfit = cmp.Or(d.misfit, err)
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		d.broken = cmp.Or(d.broken, errors.New("unexpected end of JSON input"))
	} else {
		d.broken = cmp.Or(d.broken, err)
	}
}
