// Package assayprobe is linked into test binaries while a map is recorded. An
// overlay places it in GOROOT, where every module can import it and it can watch
// the os package. The repository's toolchain compiles it, so it keeps to Go 1.19.
package assayprobe

import (
	"internal/testlog"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"unsafe"
)

const maxBlocks = 1 << 28

// H has a byte for each block, which its probe sets. It is a shared mapping of a
// file beside the test binary, so it survives any exit and includes a test's children.
var H *[maxBlocks]byte

var (
	// home is the test binary that this process works for, and self its own executable.
	home, self string
	hits       []byte
	log        int
	segments   bool

	mu     sync.Mutex
	logged = map[string]bool{}
)

func init() {
	self, _ = os.Executable()
	if os.Getenv(outputVariable) != "" {
		drive()
	}
	home = findHome()
	joined := home != "" && openTable()
	if tests, ok := standsInFor(self); ok {
		standIn(tests, joined)
	}
	if !joined {
		// Whoever started it is recorded as spawning a process.
		mapTable(-1, maxBlocks, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_NORESERVE)
		return
	}
	if self != home {
		join()
	}
	segments = os.Getenv(segmentsVariable) != ""
	check(os.Unsetenv(segmentsVariable))
	testlog.SetLogger(watcher{})
}

// openTable fails if the test has ended.
func openTable() bool {
	table, err := syscall.Open(home+".hits", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(table)
	// The mapping keeps the lock, which shows that a process is still there.
	check(syscall.Flock(table, syscall.LOCK_SH))
	var info syscall.Stat_t
	check(syscall.Fstat(table, &info))
	mapTable(table, int(info.Size), syscall.MAP_SHARED)
	log, err = syscall.Open(home+".log", syscall.O_WRONLY|syscall.O_APPEND|syscall.O_CLOEXEC, 0)
	return err == nil
}

func mapTable(file, size, flags int) {
	var err error
	hits, err = syscall.Mmap(file, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, flags)
	check(err)
	H = (*[maxBlocks]byte)(unsafe.Pointer(&hits[0]))
}

func check(err error) {
	if err != nil {
		panic("assay: recording the impact map: " + err.Error())
	}
}

// Begin starts a test's segment of the log. In a child of a test it does nothing.
func Begin(test string) {
	// One test may call another, which starts nothing.
	if !segments || !strings.HasPrefix(callers(3, 1), "testing.") {
		return
	}
	mu.Lock()
	defer mu.Unlock()
	write(drain("blocks", hits, 0) + "begin " + test + "\n")
	logged = map[string]bool{}
}

// Bracket logs, under a verb, what has been entered in a folder's page of the
// table. Every file of a package calls it, and the first call counts.
func Bracket(verb string, external bool, first, count int) bool {
	mu.Lock()
	defer mu.Unlock()
	key := verb + strconv.FormatBool(external) + strconv.Itoa(first)
	if segments && !logged[key] {
		logged[key] = true
		write(drain(verb, hits[first:first+count], first))
	}
	return true
}

// drain clears part of a table, which starts at a block, and lists what was set in it.
func drain(verb string, table []byte, first int) string {
	line := []byte(verb)
	for block, hit := range table {
		if hit != 0 {
			table[block] = 0
			line = strconv.AppendInt(append(line, ' '), int64(first+block), 10)
		}
	}
	return string(line) + "\n"
}

func write(lines string) {
	_, err := syscall.Write(log, []byte(lines))
	check(err)
}

// callers names some functions of the stack, each followed by a space.
func callers(skip, count int) (names string) {
	counters := make([]uintptr, count)
	frames := runtime.CallersFrames(counters[:runtime.Callers(skip+1, counters)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		names += frame.Function + " "
	}
	return names
}

// watcher hears of each path that the os package is given.
type watcher struct{}

func (watcher) Getenv(string)     {}
func (watcher) Chdir(name string) { note("stat", name) }
func (watcher) Stat(name string)  { note("stat", name) }

func (watcher) Open(name string) {
	if !strings.Contains(callers(2, 3), "os.StartProcess ") {
		note("open", name)
	} else if program := resolve(name); program != home {
		write("start " + strconv.Quote(program) + "\n")
	}
}

// note logs a path of the checkout, both as it was spelt and where its links lead, and an executable anywhere.
func note(verb, name string) {
	once("files\n")
	if !strings.HasPrefix(name, "/") {
		dir, _ := syscall.Getwd()
		name = dir + "/" + name
	}
	target := resolve(name)
	var info syscall.Stat_t
	if target != home && syscall.Stat(target, &info) == nil && info.Mode&syscall.S_IFMT == syscall.S_IFREG && info.Mode&syscall.S_IXUSR != 0 {
		once(verb + "-executable " + strconv.Quote(target) + "\n")
	}
	for _, spelling := range []string{name, target} {
		if strings.HasPrefix(spelling, checkout) {
			once(verb + " " + strconv.Quote(spelling) + "\n")
		}
	}
}

// resolve follows links without the os package, which would report back here.
func resolve(name string) string {
	const pathOnly = 0x200000
	file, err := syscall.Open(name, pathOnly|syscall.O_CLOEXEC, 0)
	if err != nil {
		return name
	}
	defer syscall.Close(file)
	target := make([]byte, syscall.PathMax)
	length, err := syscall.Readlink("/proc/self/fd/"+strconv.Itoa(file), target)
	if err != nil {
		return name
	}
	return string(target[:length])
}

func once(line string) {
	mu.Lock()
	defer mu.Unlock()
	if !logged[line] {
		logged[line] = true
		write(line)
	}
}
