// A 50 Hz point-cloud detector. The time of one kernel depends on how crowded the scene is.
// With the argument "crowds", about one frame in forty is crowded. It runs for $SECS seconds.
#include <cuda_runtime.h>
#include <time.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

const int CELLS = 1 << 22, BOXES = 4096;

__global__ void voxelize(float* grid) { grid[blockIdx.x * blockDim.x + threadIdx.x] = threadIdx.x * 0.01f; }

template <int LAYER> __global__ void convolve(float* grid) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    float value = grid[cell];
    for (int tap = 0; tap < 20 + 5 * LAYER; tap++) value = sinf(value) + 0.1f;
    grid[cell] = value;
}

__global__ void decode_boxes(const float* grid, float* boxes) {
    int box = blockIdx.x * blockDim.x + threadIdx.x;
    boxes[box] = grid[box * 7] + box;
}

// Each candidate is set beside every other one, in a single block.
__global__ void suppress_overlaps(float* boxes, const int* candidates) {
    for (int one = threadIdx.x; one < *candidates; one += blockDim.x) {
        float overlap = 0;
        for (int other = 0; other < *candidates; other++) overlap += __expf(-fabsf(boxes[one] - boxes[other]));
        boxes[BOXES + one] = overlap;
    }
}

__global__ void gather_tracks(float* boxes) { boxes[threadIdx.x] += boxes[BOXES + threadIdx.x]; }

template <int LAYER> void backbone(float* grid, cudaStream_t stream) {
    for (int repeat = 0; repeat < 2; repeat++) convolve<LAYER><<<CELLS / 256, 256, 0, stream>>>(grid);
    if constexpr (LAYER > 0) backbone<LAYER - 1>(grid, stream);
}

int main(int count, char** arguments) {
    bool has_crowds = count > 1 && !strcmp(arguments[1], "crowds");
    int frames = 50 * atof(getenv("SECS") ?: "12"), *candidates, crowded = 0;
    float *grid, *boxes, tracks[64];
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMalloc(&grid, CELLS * sizeof(float)), cudaMalloc(&boxes, 2 * BOXES * sizeof(float));
    cudaMalloc(&candidates, sizeof(int));
    auto detect = [&](int in_view) {
        cudaMemcpyAsync(candidates, &in_view, sizeof in_view, cudaMemcpyHostToDevice, stream);
        voxelize<<<CELLS / 256, 256, 0, stream>>>(grid);
        backbone<11>(grid, stream);
        decode_boxes<<<BOXES / 256, 256, 0, stream>>>(grid, boxes);
        suppress_overlaps<<<1, 64, 0, stream>>>(boxes, candidates);
        gather_tracks<<<1, 64, 0, stream>>>(boxes);
        cudaMemcpyAsync(tracks, boxes, sizeof tracks, cudaMemcpyDeviceToHost, stream);
        return cudaStreamSynchronize(stream);
    };
    detect(64);
    timespec tick;
    clock_gettime(CLOCK_MONOTONIC, &tick);
    for (int frame = 0, next_crowd = 40; frame < frames; frame++) {
        tick.tv_nsec += 20000000, tick.tv_sec += tick.tv_nsec / 1000000000, tick.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &tick, nullptr);
        bool is_crowded = has_crowds && frame == next_crowd;
        if (is_crowded) next_crowd += 20 + rand() % 40, crowded++;
        if (detect(is_crowded ? 3000 + rand() % 1000 : 100 + rand() % 100)) return 1;
    }
    printf("%d frames, %d of them crowded\n", frames, crowded);
}
