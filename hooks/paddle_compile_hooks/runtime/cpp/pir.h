// The layouts of PIR's classes. tests/fixes/cpp/layouts.cpp checks them against a wheel's headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>

// These three are passed by value, so their size decides where the later arguments are.
using Value = const void*;
using Attribute = const void*;  // equal attributes have one address
struct AnalysisManager {
    void* analyses;
    void* instrumentor;
};

// Like Paddle's, this hash is not noexcept. That makes libstdc++ keep each entry's hash in its node.
struct ValueHash {
    size_t operator()(Value value) const { return reinterpret_cast<size_t>(value); }
};

// The start of Paddle's class.
struct Operation {
    std::unordered_map<std::string, Attribute> attributes;
};

// The start of Paddle's class.
struct Pass {
    struct Methods {
        void (*destroy)(Pass*);
        void (*destroy_and_free)(Pass*);
    } * methods;
    std::string name;
};

using RunPass = bool(Pass*, void* op, AnalysisManager analyses, unsigned char level, bool verify);
constexpr char FOLDING_PASS[] = "constant_folding_pass", INPLACE_PASS[] = "inplace_pass";

struct Place {
    enum Type : int8_t { CPU = 1, XPU = 4 };
    int8_t device;
    Type type;
    size_t custom_type;
};
