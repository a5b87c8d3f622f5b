// PoCL never frees a few kilobytes of its compiler's state. LeakSanitizer calls this by name, where it is linked in.
extern "C" __attribute__((visibility("default"))) const char* __lsan_default_suppressions() { return "leak:libpocl"; }
