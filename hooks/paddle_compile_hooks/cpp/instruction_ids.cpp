// InitInputsOutputsIds copies the names of all values for each op, to find the first value that
// is named as each in-place input is. It is lent a table of just those values.
#include "fixes.h"
#ifdef HAS_PADDLES_CONTAINERS

#include "value_table.h"

using IdsByValue = std::unordered_map<Value, std::vector<int>, ValueHash>;
using InplacePairs = std::vector<std::pair<Variable, Variable>>;

extern "C" {
Referee instruction_ids_referee;
void (*paddle_build_instructions)(void* interpreter);
void (*paddle_init_ids)(void* instruction, void* op, const ValueTable&);
void (*paddle_set_inputs)(void* instruction, const IdsByValue&);
void (*paddle_set_outputs)(void* instruction, const IdsByValue&);
const InplacePairs& (*paddle_inplace_pairs)(const void* instruction);
const ValueNames& (*paddle_value_names)(const ValueTable&);
std::string (*paddle_name_of_value)(const ValueTable&, Value);
std::string (*paddle_name_of_variable)(const ValueTable&, Variable);
}

namespace {

// For each name, the first value in the table's order. An executor names its values before it
// builds any instruction, so one index serves them all.
class FirstValues {
  public:
    ValueNames of_inplace_inputs(const void* instruction, const ValueTable& table) {
        if (table_ != &table || size_ != table.value_names.size()) index(table);
        ValueNames wanted;
        for (const auto& pair : paddle_inplace_pairs(instruction)) {
            const auto found = first_.find(paddle_name_of_variable(table, pair.first));
            if (found != first_.end()) wanted.emplace(found->second, found->first);
        }
        return wanted;
    }

  private:
    void index(const ValueTable& table) {
        first_.clear();
        for (const auto& [value, name] : table.value_names) first_.emplace(name, value);
        table_ = &table;
        size_ = table.value_names.size();
    }

    const ValueTable* table_ = nullptr;
    size_t size_ = 0;
    std::unordered_map<std::string, Value> first_;
};

struct Loan {
    ValueNames names;
};

// The inputs and then the outputs that an instruction is given, each in its map's order.
struct Answer {
    std::vector<std::vector<std::pair<Value, std::vector<int>>>> maps;

    static void note(const IdsByValue& ids) {
        if (Answer* answer = During<Answer>::current()) {
            answer->maps.emplace_back(ids.begin(), ids.end());
        }
    }
};

}  // namespace

extern "C" {

void fixed_build_instructions(void* interpreter) {
    During<FirstValues> first_values;
    paddle_build_instructions(interpreter);
}

void fixed_init_ids(void* instruction, void* op, const ValueTable& table) {
    FirstValues* first_values = During<FirstValues>::current();
    if (!first_values) return paddle_init_ids(instruction, op, table);
    const auto init_with_loan = [&] {
        During<Loan> loan;
        loan.names = first_values->of_inplace_inputs(instruction, table);
        paddle_init_ids(instruction, op, table);
    };
    if (!instruction_ids_referee.wants_comparison()) return init_with_loan();

    During<Answer> ours;
    init_with_loan();
    During<Answer> theirs;
    paddle_init_ids(instruction, op, table);
    instruction_ids_referee.record("instruction-ids", ours.maps == theirs.maps);
}

const ValueNames& fixed_value_names(const ValueTable& table) {
    const Loan* loan = During<Loan>::current();
    return loan ? loan->names : paddle_value_names(table);
}

void fixed_set_inputs(void* instruction, const IdsByValue& ids) {
    Answer::note(ids);
    paddle_set_inputs(instruction, ids);
}

void fixed_set_outputs(void* instruction, const IdsByValue& ids) {
    Answer::note(ids);
    paddle_set_outputs(instruction, ids);
}

// Paddle can read a table that was built here.
bool instruction_ids_probe() try {
    const ValueTable table = ValueTable::sample();
    if (&paddle_value_names(table) != &table.value_names) return false;
    for (const auto& [value, name] : table.value_names) {
        if (paddle_name_of_value(table, value) != name) return false;
    }
    for (const auto& [variable, name] : table.variable_names) {
        if (paddle_name_of_variable(table, variable) != name) return false;
    }
    return true;
} catch (...) {
    return false;
}
}

#endif
