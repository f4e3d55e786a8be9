#include "probe/device/devices.h"

#include "probe/device/nvml.h"

namespace jobmedic {

OpenedDevices open_devices() { return Nvml::open(); }

}  // namespace jobmedic
