#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "record/events.h"

namespace jobmedic {

// A vendor's driver. Any call may never return, so use it only in a process of its own.
class Devices {
 public:
  virtual ~Devices() = default;

  // Everything about every device. The caller fills in the time, and who the processes are.
  [[nodiscard]] virtual GpuSample read() const = 0;

  // The memory in use on the device at this place in a sample, which is far cheaper to ask.
  [[nodiscard]] virtual std::optional<Bytes> used(std::size_t place) const = 0;

  // Waits for so long, unless the driver reports an error first.
  [[nodiscard]] virtual std::optional<Xid> wait_for_error(Millis patience) const = 0;
};

// The gap says why there is no driver.
using OpenedDevices = std::variant<std::unique_ptr<Devices>, Gap>;

OpenedDevices open_devices();

}  // namespace jobmedic
