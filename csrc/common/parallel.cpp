#include "common/parallel.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace textmetrics {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollPeriod = std::chrono::milliseconds(100);

// Unwinds a pool thread whose caller was interrupted.
struct Cancelled {};

struct Job {
  Job(size_t count, const std::function<void(size_t, int)>& body) : count(count), body(body) {}

  const size_t count;
  const std::function<void(size_t, int)>& body;
  std::atomic<size_t> next{0};
  std::atomic<bool> cancelled{false};

  std::mutex error_mutex;
  std::exception_ptr error;
  size_t error_index = 0;

  // Guarded by the pool's mutex.
  int wanted = 0, joined = 0, running = 0;
  std::condition_variable idle;

  void fail(size_t index) {
    next = count;
    std::lock_guard lock(error_mutex);
    if (!error || index < error_index) {
      error = std::current_exception();
      error_index = index;
    }
  }

  void work(int worker) {
    for (size_t index; (index = next.fetch_add(1, std::memory_order_relaxed)) < count;) {
      try {
        check_interrupt();
        body(index, worker);
      } catch (const Cancelled&) {
        return;
      } catch (const std::exception&) {
        // An interrupt outranks bad input.
        fail(cancelled ? 0 : index + 1);
      }
    }
  }
};

std::atomic<void (*)()> interrupt_hook{nullptr};
thread_local Job* current_job = nullptr;
thread_local bool in_pool = false;
thread_local Clock::time_point next_poll;

class Pool {
 public:
  void run(Job& job, int helpers) {
    {
      std::lock_guard lock(mutex_);
      grow(helpers);
      job.wanted = helpers;
      open_.push_back(&job);
    }
    for (int helper = 0; helper < helpers; ++helper) wake_.notify_one();

    Job* outer = current_job;
    current_job = &job;
    job.work(0);
    wait(job);
    current_job = outer;
  }

 private:
  void grow(int size) {
    try {
      for (; size_ < size; ++size_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // The system allows no more threads; those we have, and the caller, do the work.
    }
  }

  void serve() {
    in_pool = true;
    std::unique_lock lock(mutex_);
    for (;;) {
      wake_.wait(lock, [this] { return !open_.empty(); });
      Job& job = *open_.front();
      const int worker = ++job.joined;
      if (worker == job.wanted) open_.erase(open_.begin());
      ++job.running;
      lock.unlock();
      current_job = &job;
      job.work(worker);
      lock.lock();
      if (--job.running == 0) job.idle.notify_one();
    }
  }

  void wait(Job& job) {
    std::unique_lock lock(mutex_);
    open_.erase(std::remove(open_.begin(), open_.end(), &job), open_.end());
    while (!job.idle.wait_for(lock, kPollPeriod, [&] { return job.running == 0; })) {
      lock.unlock();
      try {
        check_interrupt();
      } catch (const Cancelled&) {
      } catch (const std::exception&) {
        job.fail(0);
      }
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Job*> open_;  // Jobs that still want helpers.
  int size_ = 0;
};

// Never destroyed, since its threads outlive main. A forked child has none of those threads and
// may find the mutex locked, so it abandons the pool and starts another.
std::atomic<Pool*> shared_pool{nullptr};
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { shared_pool = nullptr; });

Pool& pool() {
  Pool* existing = shared_pool;
  if (existing) return *existing;
  Pool* fresh = new Pool;
  if (shared_pool.compare_exchange_strong(existing, fresh)) return *fresh;
  delete fresh;
  return *existing;
}

}  // namespace

void set_interrupt_hook(void (*hook)()) { interrupt_hook = hook; }

void check_interrupt() {
  Job* job = current_job;
  if (job && job->cancelled.load(std::memory_order_relaxed)) throw Cancelled{};
  const auto hook = interrupt_hook.load(std::memory_order_relaxed);
  if (in_pool || !hook) return;
  const auto now = Clock::now();
  if (now < next_poll) return;
  next_poll = now + kPollPeriod;
  try {
    hook();
  } catch (const std::exception&) {
    if (job) job->cancelled = true;
    throw;
  }
}

void parallel_for(size_t count, int threads, const std::function<void(size_t, int)>& body) {
  if (threads <= 1 || count <= 1) {
    for (size_t index = 0; index < count; ++index) {
      check_interrupt();
      body(index, 0);
    }
    return;
  }
  Job job(count, body);
  pool().run(job, static_cast<int>(std::min<size_t>(threads, count)) - 1);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace textmetrics
