// The part of oneDNN 3's C interface that tells what a primitive computes, and how memory is laid
// out. A question that oneDNN refuses leaves its answer as it was, which then matches nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace onednn {

struct Argument {
    int role;
    void* memory;
};

enum Role { SOURCE = 1, SECOND_SOURCE = 2, DESTINATION = 17 };
enum Query {
    IMPLEMENTATION = 8,
    STRIDES = 14,
    ALGORITHM = 20,
    SOURCE_LAYOUT = 129,
    DESTINATION_LAYOUT = 133,
    RANK = 256,
    SHAPE = 257,
    DATA_TYPE = 258,
    OFFSET = 259,
    INNER_BLOCKS = 263,
};
constexpr int SUCCESS = 0, FLOAT32 = 3, BINARY_MULTIPLY = 0x1fff1, MAJOR_VERSION = 3;

using Shape = std::vector<int64_t>;

}  // namespace onednn

extern "C" {
[[gnu::used]] inline const int* (*paddle_dnnl_version)();  // the major one comes first
[[gnu::used]] inline int (*paddle_dnnl_primitive_get_primitive_desc)(const void*, const void**);
[[gnu::used]] inline int (*paddle_dnnl_primitive_desc_query)(const void*, int, int, void*);
[[gnu::used]] inline const void* (*paddle_dnnl_primitive_desc_query_md)(const void*, int, int);
[[gnu::used]] inline int (*paddle_dnnl_primitive_desc_get_attr)(const void*, const void**);
[[gnu::used]] inline int (*paddle_dnnl_primitive_attr_get_post_ops)(const void*, const void**);
[[gnu::used]] inline int (*paddle_dnnl_post_ops_len)(const void*);
[[gnu::used]] inline int (*paddle_dnnl_memory_desc_query)(const void*, int, void*);
[[gnu::used]] inline int (*paddle_dnnl_memory_get_data_handle)(const void*, void**);
}

namespace onednn {

// The shape that a layout describes, if that is a dense array of float32 in row-major order.
inline std::optional<Shape> dense_shape(const void* layout) {
    int rank = 0, type = 0, blocks = -1;
    int64_t offset = -1;
    const int64_t *sizes = nullptr, *strides = nullptr;
    paddle_dnnl_memory_desc_query(layout, RANK, &rank);
    paddle_dnnl_memory_desc_query(layout, DATA_TYPE, &type);
    paddle_dnnl_memory_desc_query(layout, INNER_BLOCKS, &blocks);
    paddle_dnnl_memory_desc_query(layout, OFFSET, &offset);
    paddle_dnnl_memory_desc_query(layout, SHAPE, &sizes);
    paddle_dnnl_memory_desc_query(layout, STRIDES, &strides);
    if (type != FLOAT32 || blocks || offset || !sizes || !strides) return {};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; stride *= sizes[axis--]) {
        if (sizes[axis] < 1 || (sizes[axis] > 1 && strides[axis] != stride)) return {};
    }
    return Shape(sizes, sizes + rank);
}

class Primitive {
  public:
    explicit Primitive(const void* primitive) {
        paddle_dnnl_primitive_get_primitive_desc(primitive, &description_);
    }

    // Whether it is a product with nothing fused to it, and left to the scalar reference kernel.
    bool is_reference_product() const {
        int algorithm = 0;
        const char* implementation = "";
        const void *attributes = nullptr, *fused = nullptr;
        paddle_dnnl_primitive_desc_query(description_, ALGORITHM, 0, &algorithm);
        if (algorithm != BINARY_MULTIPLY) return false;
        paddle_dnnl_primitive_desc_query(description_, IMPLEMENTATION, 0, &implementation);
        paddle_dnnl_primitive_desc_get_attr(description_, &attributes);
        paddle_dnnl_primitive_attr_get_post_ops(attributes, &fused);
        return std::string_view(implementation) == "ref:any" && paddle_dnnl_post_ops_len(fused) == 0;
    }

    const void* layout(Query operand, int index) const {
        return paddle_dnnl_primitive_desc_query_md(description_, operand, index);
    }

  private:
    const void* description_ = nullptr;
};

inline float* data_of(Role role, const Argument* arguments, int count) {
    void* data = nullptr;
    for (int index = 0; index < count; ++index) {
        if (arguments[index].role == role) {
            paddle_dnnl_memory_get_data_handle(arguments[index].memory, &data);
        }
    }
    return static_cast<float*>(data);
}

}  // namespace onednn
