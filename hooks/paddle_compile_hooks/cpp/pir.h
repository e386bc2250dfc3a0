// The layouts of PIR's classes. tests/fixes/cpp/layouts.cpp checks them against a wheel's headers.
#pragma once

#include <string>
#include <unordered_map>

// These three are passed by value, so their size decides where the later arguments are.
using Value = const void*;
using Attribute = const void*;  // equal attributes have one address
struct AnalysisManager {
    void* analyses;
    void* instrumentor;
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
