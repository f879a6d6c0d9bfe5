// Stands in for libnvidia-ml.so.1: two cards, of which the second is hot and gives no power reading.
#include <cstdio>

struct Memory {
  unsigned long long total, free, used;
};

struct Utilization {
  unsigned gpu, memory;
};

static unsigned cards[] = {0, 1};
constexpr int NOT_SUPPORTED = 3;

extern "C" {
int nvmlInit_v2() { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { return *count = 2, 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, unsigned** card) { return *card = cards + index, 0; }
int nvmlDeviceGetUUID(unsigned* card, char* text, unsigned size) { return std::snprintf(text, size, "GPU-%u", *card), 0; }
int nvmlDeviceGetMemoryInfo(unsigned*, Memory* memory) { return *memory = {80ull << 30, 20ull << 30, 60ull << 30}, 0; }
int nvmlDeviceGetUtilizationRates(unsigned*, Utilization* rates) { return *rates = {75, 40}, 0; }
int nvmlDeviceGetPowerUsage(unsigned* card, unsigned* milliwatts) { return *milliwatts = 350500, *card ? NOT_SUPPORTED : 0; }
int nvmlDeviceGetEnforcedPowerLimit(unsigned*, unsigned* milliwatts) { return *milliwatts = 700000, 0; }
int nvmlDeviceGetTemperature(unsigned* card, int sensor, unsigned* celsius) { return *celsius = *card ? 91 : 55, sensor; }
int nvmlDeviceGetCurrentClocksThrottleReasons(unsigned* card, unsigned long long* reasons) { return *reasons = *card ? 0x20 : 0x1, 0; }
}
