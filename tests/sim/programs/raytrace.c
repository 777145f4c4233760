/* usage: raytrace SIZE
 * Renders a few spheres, then blurs, encodes and checksums the picture. It uses no library, so that its recordings
 * can be shipped with all the code that they need. */
#include "tests/sim/programs/keep.h"

enum { kMaxSize = 256, kSpheres = 4, kBounces = 2 };

typedef struct {
  float x, y, z;
} Vector;

typedef struct {
  Vector centre;
  float radius, shine;
} Sphere;

static const Sphere kScene[kSpheres] = {
    {{0, -101, 5}, 100, 0.2F}, {{0, 0, 4}, 1, 0.6F}, {{-2, 0, 5}, 1, 0}, {{1.6F, -0.4F, 3}, 0.6F, 0.4F}};
static const Vector kLight = {0.48F, 0.8F, -0.36F};

static unsigned char picture[kMaxSize * kMaxSize], blurred[kMaxSize * kMaxSize], encoded[2 * kMaxSize * kMaxSize];
/* Initialised, because without a .data section perf 6.1 lays the arrays above over the code. */
static volatile unsigned checksum = 1;

static float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vector advance(Vector from, Vector by, float times) {
  return (Vector){from.x + by.x * times, from.y + by.y * times, from.z + by.z * times};
}

static KEEP Vector normalize(Vector v) { return advance((Vector){0, 0, 0}, v, 1 / __builtin_sqrtf(dot(v, v))); }

/* The distance along the ray; negative for a miss. */
static KEEP float intersect_sphere(const Sphere* sphere, Vector origin, Vector direction) {
  const Vector offset = advance(sphere->centre, origin, -1);
  const float middle = dot(offset, direction);
  const float discriminant = middle * middle - dot(offset, offset) + sphere->radius * sphere->radius;
  return discriminant < 0 ? -1 : middle - __builtin_sqrtf(discriminant);
}

static KEEP const Sphere* find_nearest_hit(Vector origin, Vector direction, float* nearest) {
  const Sphere* hit = 0;
  *nearest = 1e9F;
  for (const Sphere* sphere = kScene; sphere < kScene + kSpheres; sphere++) {
    const float distance = intersect_sphere(sphere, origin, direction);
    if (distance > 0.01F && distance < *nearest) {
      *nearest = distance;
      hit = sphere;
    }
  }
  return hit;
}

static KEEP int in_shadow(Vector point) {
  float distance;
  return find_nearest_hit(point, kLight, &distance) != 0;
}

static KEEP float marble_texture(Vector point) {
  float vein = point.x * 0.3F + point.z * 0.1F;
#pragma GCC unroll 2
  for (int octave = 0; octave < 24; octave++) {
    vein = __builtin_fabsf(vein * 1.3F - (float)(int)(vein * 1.3F + point.y));
  }
  return 0.7F + 0.1F * vein;
}

static KEEP float shade_surface(Vector point, Vector normal) {
  const float facing = dot(normal, kLight);
  return marble_texture(point) * (facing > 0 && !in_shadow(point) ? 0.1F + 0.8F * facing : 0.1F);
}

static KEEP float trace_ray(Vector origin, Vector direction, int bounces) {
  float distance;
  const Sphere* sphere = find_nearest_hit(origin, direction, &distance);
  if (!sphere) return 0.6F + 0.3F * direction.y;
  const Vector point = advance(origin, direction, distance);
  const Vector normal = normalize(advance(point, sphere->centre, -1));
  const float colour = shade_surface(point, normal);
  if (bounces == 0 || sphere->shine == 0) return colour;
  const float reflected = trace_ray(point, advance(direction, normal, -2 * dot(direction, normal)), bounces - 1);
  return colour + (reflected - colour) * sphere->shine;
}

static KEEP void render_scene(int size) {
  for (int i = 0; i < size * size; i++) {
    const int row = i / size;
    const Vector direction = normalize((Vector){(float)(i % size) / size - 0.5F, 0.5F - (float)row / size, 0.8F});
    picture[i] = (int)(200 * trace_ray((Vector){0, 0, 0}, direction, kBounces));
  }
}

static KEEP void blur_picture(int size) {
  for (int i = size; i < size * size - size; i++) {
    blurred[i] = (4 * picture[i] + picture[i - 1] + picture[i + 1] + picture[i - size] + picture[i + size]) / 8;
  }
}

static KEEP int encode_runs(int pixels) {
  int length = 0;
  for (int i = 0, run; i < pixels; i += run) {
    for (run = 1; run < 255 && i + run < pixels && blurred[i + run] == blurred[i];) run++;
    encoded[length++] = run;
    encoded[length++] = blurred[i];
  }
  return length;
}

static KEEP unsigned crc32(int length) {
  unsigned crc = ~0U;
  for (int i = 0; i < length; i++) {
    crc ^= encoded[i];
#pragma GCC unroll 8
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
  }
  return ~crc;
}

static KEEP void save_picture(int size) {
  blur_picture(size);
  checksum = crc32(encode_runs(size * size));
}

int main(int argc, char** argv) {
  int size = 0;
  for (const char* digit = argc > 1 ? argv[1] : ""; *digit && size <= kMaxSize; digit++)
    size = size * 10 + *digit - '0';
  if (size < 2 || size > kMaxSize) return 2;
  render_scene(size);
  save_picture(size);
  return 0;
}

__asm__(
    ".text\n.globl _start\n.type _start, %function\n_start:\n"
#ifdef __aarch64__
    "ldr x0, [sp]\n add x1, sp, 8\n bl main\n mov x8, 94\n svc 0\n"
#else
    "mov (%rsp), %edi\n lea 8(%rsp), %rsi\n call main\n mov %eax, %edi\n mov $231, %eax\n syscall\n"
#endif
    ".size _start, . - _start\n");
