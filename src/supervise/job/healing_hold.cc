#include "supervise/job/healing_hold.h"

#include <fcntl.h>
#include <sys/file.h>

#include <thread>

namespace jobmedic {

Fd hold_for_healing(const Path& record) {
  // NFS gives an exclusive lock only to a writer.
  Fd events = open_file(record / kEventsFile, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
  // Whoever tests the lock holds it for a moment.
  for (int tries = 0; tries < 10 && ::flock(events.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       ++tries)
    std::this_thread::sleep_for(10ms);
  return events;
}

bool is_held_for_healing(const Path& record) {
  const Fd events = open_file(record / kEventsFile, O_RDONLY | O_NONBLOCK);
  return events && ::flock(events.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace jobmedic
