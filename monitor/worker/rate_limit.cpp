#include "monitor/worker/rate_limit.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include "dbq/queue/key_calls.hpp"

namespace tpmon::worker {
namespace {

// The calls of this much time may be made together, since a thread cannot wake for each of thousands a second.
constexpr std::chrono::nanoseconds burst = std::chrono::milliseconds(20);
// A booking that has waited longer for a thread is given up, so that late ones do not come in a rush.
constexpr std::chrono::milliseconds booking_lifetime{250};
// No call is booked further ahead than this, since the bookings of a monitor that ends are lost.
constexpr std::chrono::milliseconds horizon{1'000};

// Lanes that are waiting to book come back at different times, so that each has its chance.
std::chrono::milliseconds time_within_horizon() {
  thread_local std::minstd_rand random(std::random_device{}());
  return std::chrono::milliseconds(std::uniform_int_distribution<std::int64_t>(1, horizon.count())(random));
}

}  // namespace

RateLimit::Allowance RateLimit::allow(dbq::Pipeline& pipeline, const dbq::QueueEntry& queue, std::size_t wanted) {
  if (!queue.service.rate) return {wanted};
  const std::chrono::nanoseconds each =
      std::chrono::nanoseconds(queue.service.rate->per) / queue.service.rate->calls;
  if (std::exchange(pace_, queue.pace) != queue.pace || Clock::now() - booked_for_ > booking_lifetime) booked_ = 0;
  if (booked_ == 0) {
    const std::size_t calls = std::clamp<std::size_t>(burst / each, 1, wanted);
    const std::chrono::microseconds wait = dbq::book_calls(pipeline, pace_, calls, each, horizon);
    if (wait > horizon)
      return {0, std::chrono::floor<std::chrono::milliseconds>(wait - horizon) + time_within_horizon()};
    if (wait + each * calls <= burst) return {calls};
    booked_ = calls;
    booked_for_ = Clock::now() + wait;
  }
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(booked_for_ - Clock::now());
  if (wait.count() > 0) return {0, wait};
  return {std::min(wanted, std::exchange(booked_, 0))};
}

}  // namespace tpmon::worker
