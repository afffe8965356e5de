// Stands in front of the real NVRTC, which still compiles every program and reports on it. Only the
// cubin is replaced: by the source text, which the driver's double compiles for the host.

#include <dlfcn.h>

#include <cstring>
#include <map>
#include <string>

// A program is compiled on the thread that created it.
static thread_local std::map<void*, std::string> sources;

extern "C" {

int nvrtcCreateProgram(void** program, const char* source, const char* name, int headers,
                       const char** texts, const char** names) {
    auto real = (decltype(&nvrtcCreateProgram))dlsym(RTLD_NEXT, "nvrtcCreateProgram");
    int status = real(program, source, name, headers, texts, names);
    if (status == 0) sources[*program] = source;
    return status;
}

int nvrtcGetCUBINSize(void* program, size_t* size) {
    *size = sources.at(program).size() + 1;
    return 0;
}

int nvrtcGetCUBIN(void* program, char* cubin) {
    strcpy(cubin, sources.at(program).c_str());
    return 0;
}
}
