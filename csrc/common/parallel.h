// One pool of threads for the whole process. It serves concurrent callers and survives fork.
#pragma once

#include <cstddef>
#include <functional>

namespace textmetrics {

// Calls body(index, worker) once for each index below `count`, handing indices out in order to at
// most `threads` threads, of which the caller is one. `worker` is below min(threads, count) and
// belongs to one thread for the whole call, so it can index scratch space. After an exception no
// further index starts, and the exception of the lowest index is rethrown here.
//
// Handing out an index costs about 30 ns: give each index a microsecond of work or more.
void parallel_for(size_t count, int threads, const std::function<void(size_t, int)>& body);

// Throws if the user has pressed Ctrl-C. parallel_for calls it between indices; a body that can
// run for long calls it too, every millisecond or so. It reads the clock and little else.
void check_interrupt();

// Sets the function that throws when the user has interrupted. It is called about ten times a
// second, and never on the pool's own threads.
void set_interrupt_hook(void (*hook)());

}  // namespace textmetrics
