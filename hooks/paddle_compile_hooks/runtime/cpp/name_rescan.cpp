// VariableScope::GetNameById searches all variables, and the legacy executor calls it for each
// operand. While that executor converts a program, the names are kept by id.
#include "fixes.h"
#ifdef HAS_PADDLES_CONTAINERS

#include <map>
#include <unordered_map>
#include <vector>

// The start of Paddle's class.
struct VariableScope {
    std::vector<void*> variables;
    std::map<std::string, int> ids;
};

extern "C" {
Comparisons name_rescan_comparisons;
void (*paddle_convert)(void* interpreter, void* op_functions);
std::string (*paddle_name_by_id)(const VariableScope&, int id);
size_t (*paddle_variable_count)(const VariableScope&);
}

namespace {

// A scope only ever gains names, so its size tells whether they are all here.
class NamesById {
  public:
    std::string find(const VariableScope& scope, int id) {
        if (scope_ != &scope || size_ != scope.ids.size()) index(scope);
        const auto found = names_.find(id);
        return found == names_.end() ? "" : *found->second;
    }

  private:
    void index(const VariableScope& scope) {
        names_.clear();
        for (const auto& [name, id] : scope.ids) names_.emplace(id, &name);
        scope_ = &scope;
        size_ = scope.ids.size();
    }

    const VariableScope* scope_ = nullptr;
    size_t size_ = 0;
    std::unordered_map<int, const std::string*> names_;
};

}  // namespace

extern "C" {

void fixed_convert(void* interpreter, void* op_functions) {
    During<NamesById> names;
    paddle_convert(interpreter, op_functions);
}

std::string fixed_name_by_id(const VariableScope& scope, int id) {
    NamesById* names = During<NamesById>::current();
    if (!names || name_rescan_comparisons.has_differed()) return paddle_name_by_id(scope, id);
    if (!name_rescan_comparisons.is_due()) return names->find(scope, id);

    std::string theirs = paddle_name_by_id(scope, id);
    name_rescan_comparisons.record("name-rescan", names->find(scope, id) == theirs);
    return theirs;
}

// The map is where Paddle has it. Answers agree, for a repeated id and an unknown one too.
bool name_rescan_probe() try {
    const VariableScope scope{{}, {{"a", 2}, {"b", 0}, {"c", 2}}};
    if (paddle_variable_count(scope) != scope.ids.size()) return false;
    NamesById names;
    for (int id = 0; id < 3; ++id) {
        if (names.find(scope, id) != paddle_name_by_id(scope, id)) return false;
    }
    return true;
} catch (...) {
    return false;
}
}

#endif
